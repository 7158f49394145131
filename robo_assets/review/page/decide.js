// Decisions are saved in turn and in the background, so that the next episode need not wait.
// Each is made on `chosen`, a Map from an episode's id to what the page showed of it: see seen.py.
import { events, notify, post } from "./api.js";
import { button, counted, episodeLink, h } from "./dom.js";
import { remembered } from "./memory.js";

const MOST_UNDOABLE = 200;

// This tab's own decisions, so that Undo never reaches someone else's. The server has the history.
const stored = remembered("decisions", []);
const undoable = stored.get();
const typedBefore = { reason: [], wording: [], label: [] };
let saving = Promise.resolve();
let unsaved = 0;

export const saved = () => saving;
export const isSaving = () => unsaved > 0;
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

export function showUndo() {
  const control = document.getElementById("undo");
  control.disabled = !undoable.length;
  control.title = undoable.length ? `Undo: ${undoable.at(-1).done} (U)` : "";
}

function inTurn(save, describeFailure) {
  unsaved += 1;
  saving = saving
    .then(save)
    .catch((failure) => notify("error", describeFailure, failure.message))
    .then(() => {
      unsaved -= 1;
      stored.set(undoable.slice(-MOST_UNDOABLE));
      showUndo();
      if (!unsaved) events.dispatchEvent(new Event("changed"));
    });
}

export function mayDecide() {
  if (!document.body.classList.contains("read-only")) return true;
  notify("ok", "This page is read-only.");
  return false;
}

// By id: which recording each of the chosen episodes was.
export const contentHashes = (chosen) => Object.fromEntries([...chosen].map(([id, { content_hash }]) => [id, content_hash ?? null]));

const naming = (ids, count = ids.length) => (ids.length === 1 ? episodeLink(ids[0]) : counted(count, "episode"));

// `done` names it in the past tense. `apply` lays it over what was seen, for the next decision.
export function decide(done, chosen, request, apply) {
  const ids = [...chosen.keys()];
  const seen = structuredClone(Object.fromEntries(chosen));
  const told = request.reason ? `${done}: ${request.reason}` : request.task ? `${done}: ${request.task}` : done;
  for (const shown of chosen.values()) apply(shown);
  inTurn(async () => {
    // Also one that fails takes its turn, or Undo would reach an earlier one unawares.
    const made = { token: null, done, episode_ids: ids.slice(0, 1), count: ids.length };
    undoable.push(made);
    const answer = await post("decide", { episode_ids: ids, seen, done: told, ...request });
    made.token = answer.undo;
    const outcome = answer.count ? [`${done}: `, naming(ids, answer.count)] : "Nothing needed changing";
    if (answer.warnings.length) notify("warning", outcome, ". ", answer.warnings.join(" "));
    else notify("ok", outcome, !answer.count && ".");
  }, ["Not saved for ", naming(ids), ". "]);
}

export function undo() {
  if (!mayDecide()) return;
  inTurn(async () => {
    const last = undoable.at(-1);
    if (!last) return notify("ok", "There is nothing to undo.");
    if (last.token) {
      await post("undo", { token: last.token }).catch((failure) => {
        if (failure.isRefusal) last.token = null;
        throw failure;
      });
    }
    undoable.pop();
    if (last.token) sayUndone(last);
    else notify("ok", "That decision has nothing to undo. Undo again for the one before it.");
  }, "Not undone. ");
}

// Of the history, and so perhaps not the last, nor this tab's.
export function undoEntry(entry) {
  inTurn(async () => {
    await post("undo", { token: entry.token });
    undoable.splice(0, Infinity, ...undoable.filter(({ token }) => token !== entry.token));
    sayUndone(entry);
  }, "Not undone. ");
}

const sayUndone = ({ done, count, episode_ids }) => notify("ok", `Undone. ${done}: `, count === 1 ? episodeLink(episode_ids[0]) : counted(count, "episode"));

// Gives the form's values, or null. An error of `submit` is shown in the dialog, which then stays.
export function dialog(title, contents, action, submit = () => {}) {
  return new Promise((resolve) => {
    const problem = h("p.problem.text", { role: "alert" });
    const close = (values) => {
      box.close();
      box.remove();
      resolve(values);
    };
    async function onsubmit(event) {
      event.preventDefault();
      const values = Object.fromEntries(new FormData(event.target));
      try {
        await submit(values);
        close(values);
      } catch (failure) {
        problem.textContent = failure.message;
      }
    }
    const buttons = [button(action ? "Cancel" : "Close", () => close(null)), action && h("button.primary", action)];
    const form = h("form.stack", { onsubmit }, h("h3", title), contents, problem, h(".row.end", buttons));
    const box = h("dialog.card", { oncancel: () => close(null) }, form);
    document.body.append(box);
    box.showModal();
    box.querySelector("input")?.select();
  });
}

// `typed` is what the user has typed for it while the page was loading. `also` is a further button.
async function askText(title, hint, action, { typed, also, earlierTexts, value = earlierTexts[0] ?? "", ...properties }) {
  if (!mayDecide()) return null;
  const input = h("input", { name: "text", value: typed || value, autocomplete: "off", ariaLabel: hint, ...properties });
  const offered = earlierTexts.filter((text) => text !== input.value).slice(0, 5);
  const earlier = offered.map((text) => button(text, () => (input.value = text)));
  const answer = dialog(title, [input, h(".row", earlier), h("p.small", hint), also], action);
  if (typed) input.setSelectionRange(typed.length, typed.length);
  const values = await answer;
  if (!values) return null;
  const text = values.text.trim();
  if (text) earlierTexts.splice(0, Infinity, ...new Set([text, ...earlierTexts]));
  return { ...values, text };
}

const subject = (chosen) => (chosen.size === 1 ? [...chosen.keys()][0] : counted(chosen.size, "episode"));

// Each gives whether the user went through with it.
export async function exclude(chosen, typed) {
  const options = { typed, earlierTexts: typedBefore.reason, required: true, pattern: ".*\\S.*" };
  const answer = await askText(`Exclude ${subject(chosen)}`, "Why? The raw files stay as they are.", "Exclude", options);
  if (!answer) return false;
  const reason = answer.text.replace(/\s+/g, " ");
  decide("Excluded", chosen, { kind: "exclude", reason }, (seen) => (seen.exclusion ??= reason));
  return true;
}

export async function include(chosen) {
  if (!mayDecide()) return false;
  const count = [...chosen.values()].filter((seen) => seen.exclusion !== undefined).length;
  const question = h("p", `Excluded among them: ${count}. They lose their reasons, and go back into the datasets.`);
  if (chosen.size > 1 && !(await dialog(`Include ${subject(chosen)}`, question, "Include"))) return false;
  decide("Included", chosen, { kind: "include" }, (seen) => delete seen.exclusion);
  return true;
}

// `shown` is the text of a single episode. A box that is left as it was opened changes nothing.
export async function reword(chosen, typed, shown = "") {
  const hint = `The task's text.${shown && " Clear it to bring back the recorded one."}`;
  const also = chosen.size > 1 && h("label.row", h("input", { type: "checkbox", name: "recorded" }), "If this is blank, bring back the recorded texts");
  const answer = await askText(`Reword ${subject(chosen)}`, hint, "Reword", { typed, also, earlierTexts: typedBefore.wording, value: shown });
  if (!answer) return false;
  const task = answer.text;
  if (task !== shown.trim() || answer.recorded) decide("Reworded", chosen, { kind: "edit", task }, (seen) => (seen.wording = task || null));
  else notify("ok", "No new text was given, so nothing changed.");
  return true;
}

export async function label(chosen, typed) {
  const hint = "KEY=VALUE, such as success=false. KEY= removes the label.";
  const options = { typed, earlierTexts: typedBefore.label, required: true, pattern: "[^=]+=.*" };
  const answer = await askText(`Label ${subject(chosen)}`, hint, "Label", options);
  return Boolean(answer) && setLabel(chosen, answer.text);
}

export function setLabel(chosen, text) {
  if (!mayDecide()) return false;
  const [name, value] = text.split(/=(.*)/).map((part) => part.trim());
  const apply = (seen) => (seen.labels = { ...seen.labels, [name]: value });
  decide(value ? `Labelled ${text}` : `Removed ${name}`, chosen, { kind: "edit", labels: [text] }, apply);
  return true;
}
