// Makes a set of the list's episodes.
import { events, get, go, post } from "./api.js";
import { dialog, mayDecide } from "./decide.js";
import { address, fill, h } from "./dom.js";

// `selected` has the ids of the ticked episodes.
export async function saveAsSet(filter, selected) {
  if (!mayDecide()) return;
  // The dialog opens before its condition is known, or the name's letters would run as shortcuts.
  const where = h("textarea", { rows: 4, readOnly: true, placeholder: "Loading…" });
  const note = h("p.small");
  const format = h("select", { name: "export" }, h("option", { value: "" }, "None"));
  const proposed = get("where", filter).then((answer) => {
    Object.assign(where, { value: answer.where, readOnly: false, placeholder: "All" });
    fill(note, answer.note, " Excluded and quarantined episodes stay out.");
    format.append(...Object.entries(answer.formats).map(([value, title]) => h("option", { value }, title)));
  });
  proposed.catch((failure) => fill(note, h("span.problem", failure.message)));
  const fields = [
    h("label", "Name", h("input", { name: "name", required: true, autocomplete: "off", placeholder: "mugs" })),
    h("label", "Its episodes", where),
    note,
    h("label", "Export", format),
  ];
  async function save(values) {
    await proposed;
    await post("save", { name: values.name, where: where.value, export: [values.export].filter(Boolean) });
  }
  const values = await dialog("Save as a set in robo_assets.toml", fields, "Save", save);
  if (!values) return;
  go(address("/set", { name: values.name }));
  events.dispatchEvent(new Event("changed"));
}
