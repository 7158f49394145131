// Marking, changing and deleting one subtask. Each is { first_step, end_step, text }, with end_step left out.
import { decide, dialog, mayDecide } from "./decide.js";
import { button, h } from "./dom.js";

const stepsOf = ({ first_step, end_step }) => `${first_step}:${end_step}`;

// The subtask that holds the step, or else a new one up to it, from the last subtask or the start of the kept range.
export function subtaskAt(subtasks, ranges, step) {
  const holder = subtasks.find(({ first_step, end_step }) => first_step <= step && step < end_step);
  const starts = [...subtasks.map(({ end_step }) => end_step), ...ranges.map(([start]) => start)];
  return holder ?? { first_step: Math.max(0, ...starts.filter((start) => start <= step)), end_step: step + 1, text: "" };
}

// `shown` has no text if it is new. `typed` is what the user has typed for it while the page was loading.
export async function askSubtask(chosen, shown, numSteps, typed) {
  if (!mayDecide()) return;
  const [seen] = chosen.values();
  const isNew = !shown.text;
  const others = (seen.subtasks ?? []).filter((other) => isNew || stepsOf(other) !== stepsOf(shown));
  const text = h("input", { name: "text", value: typed || shown.text, required: true, pattern: ".*\\S.*", autocomplete: "off", ariaLabel: "What is done" });
  const stepInput = (title, name) => h("label.row", title, h("input", { name, type: "number", value: shown[name], min: 0, max: numSteps, required: true }));
  const entered = (values) => ({ first_step: Number(values.first_step), end_step: Number(values.end_step), text: values.text.trim() });
  const removal = { ...shown, text: "" };

  function save(done, subtasks) {
    const apply = (state) => (state.subtasks = [...others, ...subtasks.filter((subtask) => subtask.text)]);
    decide(done, chosen, { kind: "edit", subtasks }, apply);
  }

  function remove() {
    text.closest("dialog").dispatchEvent(new Event("cancel"));
    save(`Removed the subtask ${stepsOf(shown)}`, [removal]);
  }

  // The server checks this too, but here the box stays open with its text.
  function check(values) {
    const { first_step, end_step } = entered(values);
    if (end_step <= first_step) throw new Error("The end must be above the start, as it is left out.");
    const overlapped = others.find((other) => other.first_step < end_step && first_step < other.end_step);
    if (overlapped) throw new Error(`That overlaps ${stepsOf(overlapped)} ${overlapped.text}. A subtask must start where the one before it ends, or later.`);
  }

  const steps = h(".row", stepInput("From", "first_step"), stepInput("To", "end_step"));
  const hint = h("p.small", "What is done in these steps. The step at To is left out.");
  const contents = [text, steps, hint, !isNew && h(".row", button("Delete", remove, "", { className: "danger" }))];
  const answer = dialog(isNew ? "Mark a subtask" : `Subtask ${stepsOf(shown)}`, contents, "Save", check);
  if (typed) text.setSelectionRange(typed.length, typed.length);
  const values = await answer;
  if (!values) return;
  const subtask = entered(values);
  const hasMoved = !isNew && stepsOf(subtask) !== stepsOf(shown);
  save(`Marked the subtask ${stepsOf(subtask)}`, hasMoved ? [removal, subtask] : [subtask]);
}
