// Hands each key to the view. While that is loading, no key decides, and text stays text.
import { notify } from "./api.js";
import { dialog, undo } from "./decide.js";
import { h } from "./dom.js";

const NAVIGATING = ["Enter", "n", "p", "Escape"];
const ASKING_FOR_TEXT = ["x", "r", "l", "m", "/"];

let actions = null; // by key; null while a view is loading
let early = []; // keys that lead on, pressed meanwhile
let held = null; // a key that asks for text, pressed meanwhile, and the box that takes the text

const nameOf = ({ key }) => (key.length === 1 ? key.toLowerCase() : key);

export function pauseKeys() {
  actions = null;
}

// An action gets the key's event, and any text that was typed for it already.
export function resumeKeys(own) {
  actions = { u: undo, ...own };
  for (const event of early.splice(0)) press(event);
  if (!actions || !held) return;
  const { event, input } = held;
  held = null;
  if (!input.isConnected) return; // the user has cancelled it
  input.closest("dialog").dispatchEvent(new Event("cancel"));
  act(event, input.value);
}

function act(event, typed) {
  const name = nameOf(event);
  if (actions[name]) actions[name](event, typed);
  else if (ASKING_FOR_TEXT.includes(name)) takeText("That key does nothing here", "Nothing is saved.", typed);
  else return;
  event.preventDefault();
}

// For text that has nowhere to go. Its letters would run as shortcuts.
export function takeText(title, advice, value = "", submit) {
  const input = h("input", { value, autocomplete: "off", ariaLabel: title });
  dialog(title, [input, h("p.small", advice)], null, submit);
  input.setSelectionRange(value.length, value.length);
  return input;
}

function hold(event) {
  event.preventDefault();
  const refuse = () => {
    throw new Error("Nothing is saved yet. Press Enter again once the page has loaded.");
  };
  held = { event, input: takeText("Still loading", "Type on. The text is kept for when the page has loaded.", "", refuse) };
  held.input.closest("dialog").classList.add("held");
}

function press(event) {
  const name = nameOf(event);
  if (document.querySelector("dialog:not(.held)")) return;
  if (actions) act(event);
  else if (NAVIGATING.includes(name)) early.push(event);
  else if (ASKING_FOR_TEXT.includes(name)) hold(event);
  else if (name.length === 1) notify("ok", "Still loading, so that key did nothing.");
}

addEventListener("keydown", (event) => {
  const { target } = event;
  if (document.querySelector("dialog") || target.closest("textarea, select, input:not([type=checkbox])")) return;
  if ((event.ctrlKey || event.metaKey) && event.key === "z") return event.repeat || undo();
  // AltGr, which some keyboards need for [ and ], arrives as Ctrl and Alt, or as Alt on a Mac.
  if ((event.ctrlKey || event.metaKey || event.altKey) && !("[]".includes(event.key) && event.altKey)) return;
  if (["Enter", " "].includes(event.key) && target.closest("a, button, input, summary")) return;
  if (!event.repeat || event.key.startsWith("Arrow")) press(event);
});
