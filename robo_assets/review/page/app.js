// Shows the view that the address names, and hands it the keys.
import { get, go, notify } from "./api.js";
import { browse } from "./browse.js";
import { build } from "./build.js";
import { undo } from "./decide.js";
import { button, fill, rememberFocus, state } from "./dom.js";
import { oneSet, sets } from "./sets.js";
import { followStaleness } from "./staleness.js";
import { trace } from "./trace.js";
import { watch } from "./watch.js";

const VIEWS = { "/": browse, "/episode": watch, "/sets": sets, "/set": oneSet, "/trace": trace, "/build": build };
const SECTIONS = { "/episode": "/", "/set": "/sets" };

const NAVIGATING = ["Enter", "n", "p", "Escape"];

const scrolled = new Map(); // by address
const main = document.querySelector("main");
let leaving = new AbortController();
let view = { keys: {} };
let shownPath = null;

async function show() {
  leaving.abort();
  for (const dialog of document.querySelectorAll("dialog")) dialog.dispatchEvent(new Event("cancel"));
  const restoreFocus = rememberFocus();
  scrolled.set(view.url, scrollY);
  leaving = new AbortController();
  const { signal } = leaving;
  const path = location.pathname;
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.pathname === (SECTIONS[path] ?? path) ? "page" : null;
  }
  if (path !== shownPath) fill(main, state("Loading…"));
  shownPath = path;
  main.ariaBusy = "true";
  for (const leftOver of main.children) leftOver.inert = true;
  const own = (view = { main, signal, url: location.href, query: new URLSearchParams(location.search), keys: null, early: [] });
  try {
    await VIEWS[path](own);
  } catch (failure) {
    if (signal.aborted) return;
    fill(main, state("This cannot be shown", failure.message, " ", button("Try again", show)));
  }
  if (signal.aborted) return;
  main.ariaBusy = null;
  own.keys ??= {};
  scrollTo(0, path === "/" ? (scrolled.get(own.url) ?? 0) : 0);
  restoreFocus();
  for (const event of own.early) press(event);
}

function press(event) {
  if (!view.keys) {
    // No decision is made on what is not on the screen yet.
    if (NAVIGATING.includes(event.key)) view.early.push(event);
    else if (event.key.length === 1) notify("ok", "Still loading, so that key did nothing.");
    return;
  }
  const action = { u: undo, ...view.keys }[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  if (!action || document.querySelector("dialog")) return;
  event.preventDefault();
  action(event);
}

addEventListener("keydown", (event) => {
  const { target } = event;
  if (target.closest("dialog, textarea, select, input:not([type=checkbox])")) return;
  if ((event.ctrlKey || event.metaKey) && event.key === "z") return event.repeat || undo();
  // AltGr, which some keyboards need for [ and ], arrives as Ctrl and Alt, or as Alt on a Mac.
  if ((event.ctrlKey || event.metaKey || event.altKey) && !("[]".includes(event.key) && event.altKey)) return;
  if (["Enter", " "].includes(event.key) && target.closest("a, button, input, summary")) return;
  if (!event.repeat || event.key.startsWith("Arrow")) press(event);
});

addEventListener("click", (event) => {
  // After a click with the mouse, Space and Enter are shortcuts again.
  if (event.detail && !event.target.closest("dialog")) event.target.closest("button, a, summary")?.blur();
  const anchor = event.target.closest("a[href^='/']");
  if (!anchor || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(anchor.href);
});

addEventListener("unhandledrejection", (event) => {
  if (event.reason.name === "AbortError") event.preventDefault();
  else notify("error", event.reason.message);
});
addEventListener("popstate", show);
document.getElementById("undo").onclick = undo;

const home = await get("home");
document.title = `${home.name} · robo-assets review`;
document.getElementById("home").textContent = home.name + (home.read_only ? " · read-only" : "");
document.body.classList.toggle("read-only", home.read_only);
followStaleness();
show();
