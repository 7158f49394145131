// Shows the view that the address names, and hands it the keys.
import { events, get, go, notify } from "./api.js";
import { browse } from "./browse.js";
import { saved, showUndo, undo } from "./decide.js";
import { button, fill, rememberFocus, state } from "./dom.js";
import { decisionHistory } from "./history.js";
import { pauseKeys, resumeKeys } from "./keys.js";
import { remembered } from "./memory.js";
import { OUTPUT_VIEWS } from "./output_views.js";
import { followStaleness } from "./staleness.js";
import { SUMMARIES, summary } from "./summaries.js";
import { watch } from "./watch.js";

const VIEWS = { "/": browse, "/episode": watch, "/history": decisionHistory, ...OUTPUT_VIEWS };
for (const name of Object.keys(SUMMARIES)) VIEWS[`/${name}`] = (view) => showSummary(name, view);
const SECTIONS = { "/episode": "/", "/table": "/", "/set": "/sets", "/set/edit": "/sets" };

const lastPlace = remembered("place", []);
const scrolled = new Map(lastPlace.get()); // by address
const main = document.querySelector("main");
let leaving = new AbortController();
let view = {};
let shownPath = null;

async function show() {
  leaving.abort();
  pauseKeys();
  for (const dialog of document.querySelectorAll("dialog:not(.held)")) dialog.dispatchEvent(new Event("cancel"));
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
  const own = (view = { main, signal, url: location.href, query: new URLSearchParams(location.search), keys: {}, loading });
  try {
    await VIEWS[path](own);
  } catch (failure) {
    if (signal.aborted) return;
    fill(main, state("This cannot be shown", failure.message, " ", button("Try again", show)));
  }
  if (signal.aborted) return;
  main.ariaBusy = null;
  scrollTo(0, path === "/" ? (scrolled.get(own.url) ?? 0) : 0);
  own.focus?.focus();
  restoreFocus();
  resumeKeys(own.keys);
}

async function showSummary(name, { main, signal }) {
  async function load() {
    await saved();
    const answer = await get("summary", { name }, signal);
    // A box that is being typed into stays, or the next letters would run as shortcuts.
    if (!document.activeElement.matches(".listing input")) fill(main, summary(name, answer));
  }
  events.addEventListener("changed", load, { signal });
  await load();
}

// The view counts as loading until `task` is done, as the next key is meant for what it brings.
async function loading(task) {
  const own = view;
  pauseKeys();
  main.ariaBusy = "true";
  try {
    await task();
  } finally {
    if (view === own) {
      main.ariaBusy = null;
      resumeKeys(own.keys);
    }
  }
}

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
addEventListener("pagehide", () => lastPlace.set([[location.href, scrollY]]));
history.scrollRestoration = "manual";
document.getElementById("undo").onclick = undo;

const home = await get("home");
document.title = `${home.name} · robo-assets review`;
document.getElementById("home").textContent = home.name;
document.body.classList.toggle("read-only", home.read_only);
document.body.classList.toggle("searches-pictures", home.searches_pictures === true);
showUndo();
followStaleness();
show();
