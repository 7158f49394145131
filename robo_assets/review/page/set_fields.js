// The plain fields of a set's form. An empty one takes its key out of the table.
import { h } from "./dom.js";

export function settingFields(value, change, formats) {
  const inputs = {}; // by key: its first input, and what shows the key's value in it

  function field(key, title, input, { read, write }) {
    input.oninput = () => input.validity.valid && change({ [key]: read() });
    inputs[key] = { input, show: () => write(value(key)) };
    return input.type === "checkbox" ? h("label.row", input, title) : h("label.field", title, input);
  }

  function number(key, title, properties, factor = 1) {
    const input = h("input", { type: "number", step: "any", ...properties });
    const scaled = (its, by) => Number((its * by).toPrecision(12));
    return field(key, title, input, { read: () => (input.value ? scaled(input.valueAsNumber, 1 / factor) : null), write: (its) => (input.value = its === null ? "" : scaled(its, factor)) });
  }

  const text = (key, title, input) => field(key, title, input, { read: () => input.value.trim() || null, write: (its) => (input.value = its ?? "") });

  function flag(key, title) {
    const input = h("input", { type: "checkbox" });
    return field(key, title, input, { read: () => input.checked || null, write: (its) => (input.checked = Boolean(its)) });
  }

  function size() {
    const sides = ["Height", "Width"].map(() => h("input", { type: "number", min: 1, max: 8192, placeholder: "As recorded", oninput }));
    function oninput() {
      const isGiven = sides.some((side) => side.value);
      for (const side of sides) side.required = isGiven;
      if (sides.every((side) => side.validity.valid)) change({ size: isGiven ? sides.map((side) => side.valueAsNumber) : null });
    }
    const show = () => sides.forEach((side, at) => (side.value = value("size")?.[at] ?? ""));
    inputs.size = { input: sides[0], show };
    inputs.width = { input: sides[1], show };
    return h(".fields", h("label.field", "Height in pixels", sides[0]), h("label.field", "Width in pixels", sides[1]));
  }

  function format([asset, title]) {
    function onchange({ target }) {
      const others = (value("export") ?? []).filter((other) => other !== asset);
      const all = target.checked ? [...others, asset] : others;
      change({ export: all.length ? all : null });
    }
    return h("label.row", h("input", { type: "checkbox", checked: Boolean(value("export")?.includes(asset)), onchange }), title);
  }

  const pairings = [["", "As recorded"], ["before", "Seen before the action"], ["after", "Seen after the action"]];
  const parts = {
    episodes: h("details", h("summary.small", "The condition in SQL"), text("where", "", h("textarea", { rows: 4, placeholder: "All episodes", ariaLabel: "The set's condition", spellcheck: false }))),
    size: size(),
    outputs: [h(".fields", number("validation_share", "Held out, in percent", { min: 0, max: 99.9, placeholder: "None" }, 100)), h(".stack.tight", Object.entries(formats).map(format))],
    more: h(
      "details",
      h("summary", "Rate, padding and more"),
      h(
        ".fields.more",
        number("fps", "Steps a second", { min: 0.1, placeholder: "As recorded" }),
        number("pad_to", "Pad states and actions to", { min: 1, step: 1, placeholder: "No padding" }),
        text("pairing", "A step's observation is", h("select", pairings.map(([value, words]) => h("option", { value }, words)))),
        number("recorded_fps", "Rate where none is recorded", { min: 0.1 }),
        text("task", "Task where none is recorded", h("input", { autocomplete: "off" })),
      ),
      h(".stack.tight", flag("trim_idle", "Cut each episode's still start and end"), flag("failures", "Also take episodes that are marked as failed"), flag("replay", "Render simulated demos that have no pictures")),
    ),
  };

  function reveal(input) {
    const around = input.closest("details");
    if (around) around.open = true;
    return input;
  }

  for (const { show } of Object.values(inputs)) show();
  parts.more.open = ["fps", "pad_to", "pairing", "recorded_fps", "task", "trim_idle", "failures", "replay"].some((key) => value(key));
  return {
    ...parts,
    ask: (key) => reveal(inputs[key].input).focus(),
    // After a remedy has changed these keys.
    show(keys) {
      for (const key of keys.filter((key) => key in inputs)) {
        inputs[key].show();
        if (key !== "where") reveal(inputs[key].input);
      }
    },
    // A field that is not valid has changed nothing, so the set must not be saved past it.
    areValid: () => Object.values(inputs).every(({ input }) => input.validity.valid || reveal(input).reportValidity()),
  };
}
