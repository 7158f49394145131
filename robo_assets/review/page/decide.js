// Decisions are saved in turn and in the background, so that the next episode need not wait.
import { events, notify, post } from "./api.js";
import { button, counted, episodeLink, h } from "./dom.js";

const undoable = [];
const typedBefore = { reason: [], label: [] };
let saving = Promise.resolve();
let unsaved = 0;

// The content that each id last stood for on the screen. A build elsewhere may renumber episodes.
export const shownContent = new Map();
export const saved = () => saving;
export const isSaving = () => unsaved > 0;
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

function inTurn(save, describeFailure) {
  unsaved += 1;
  saving = saving
    .then(save)
    .catch((failure) => notify("error", describeFailure, failure.message))
    .then(() => {
      unsaved -= 1;
      const control = document.getElementById("undo");
      control.disabled = !undoable.length;
      control.title = undoable.length ? `Undo: ${undoable.at(-1).done} (U)` : "";
      if (!unsaved) events.dispatchEvent(new Event("changed"));
    });
}

export function mayDecide() {
  if (!document.body.classList.contains("read-only")) return true;
  notify("ok", "This page is read-only.");
  return false;
}

const naming = (ids, count = ids.length) => (ids.length === 1 ? episodeLink(ids[0]) : counted(count, "episode"));

// `done` names it in the past tense.
export function decide(done, ids, request) {
  const content = Object.fromEntries(ids.map((id) => [id, shownContent.get(id)]));
  inTurn(async () => {
    // Also one that fails takes its turn, or Undo would reach an earlier one unawares.
    const made = { token: null, done, ids };
    undoable.push(made);
    const answer = await post("decide", { episode_ids: ids, content, ...request });
    made.token = answer.undo;
    if (answer.count) notify("ok", `${done}: `, naming(ids, answer.count));
    else if (!answer.warnings.length) notify("ok", "Nothing needed changing.");
    for (const warning of answer.warnings) notify("warning", warning);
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
    if (last.token) notify("ok", `Undone. ${last.done}: `, naming(last.ids));
    else notify("ok", "That decision has nothing to undo. Undo again for the one before it.");
  }, "Not undone. ");
}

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

async function askText(title, hint, action, { remembered = [], value = remembered[0] ?? "", ...properties }) {
  if (!mayDecide()) return null;
  const input = h("input", { name: "text", value, autocomplete: "off", ariaLabel: hint, ...properties });
  const earlier = remembered.slice(1, 6).map((text) => button(text, () => (input.value = text)));
  const text = (await dialog(title, [input, h(".row", earlier), h("p.small", hint)], action))?.text.trim() ?? null;
  if (text) remembered.splice(0, Infinity, ...new Set([text, ...remembered]));
  return text;
}

const subject = (ids) => (ids.length === 1 ? ids[0] : counted(ids.length, "episode"));

// Each gives whether the user went through with it.
export async function exclude(ids) {
  const options = { remembered: typedBefore.reason, required: true, pattern: ".*\\S.*" };
  const reason = await askText(`Exclude ${subject(ids)}`, "Why? The raw files stay as they are.", "Exclude", options);
  if (reason) decide("Excluded", ids, { kind: "exclude", reason });
  return Boolean(reason);
}

// `shown` is one episode as its page shows it, if it does yet. The server keeps what has changed since.
export async function include(ids, shown) {
  if (!mayDecide()) return false;
  const question = h("p", "Those that are excluded lose their reasons, and go back into the datasets.");
  if (ids.length > 1 && !(await dialog(`Include ${subject(ids)}`, question, "Include"))) return false;
  decide("Included", ids, { kind: "include", seen: shown && { reason: shown.reason } });
  return true;
}

export async function reword(ids, shown) {
  const hint = "The task's text. Leave it blank to bring back the recorded one.";
  const task = await askText(`Reword ${subject(ids)}`, hint, "Reword", { value: shown?.task ?? "" });
  if (task === null || task === shown?.task) return task !== null;
  decide("Reworded", ids, { kind: "edit", task, seen: shown && { task: shown.task } });
  return true;
}

export async function label(ids, shown, given) {
  const hint = "KEY=VALUE, such as success=false. KEY= removes the label.";
  const options = { remembered: typedBefore.label, required: true, pattern: "[^=]+=.*" };
  const text = given ?? (await askText(`Label ${subject(ids)}`, hint, "Label", options));
  if (!text || !mayDecide()) return false;
  const [name, value] = text.split(/=(.*)/).map((part) => part.trim());
  const seen = shown && { [`label ${name}`]: shown.labels.get(name) ?? null };
  shown?.labels.set(name, value || null);
  decide(value ? `Labelled ${text}` : `Removed ${name}`, ids, { kind: "edit", labels: [text], seen });
  return true;
}
