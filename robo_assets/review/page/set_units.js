// The rules of a set's `convert`, in words.
import { button, fill, h } from "./dom.js";

const UNITS = {
  radians_to_degrees: "from radians to degrees",
  degrees_to_radians: "from degrees to radians",
  so100_old_to_new_degrees: "from old to new SO-100 degrees",
  so100_new_to_old_degrees: "from new to old SO-100 degrees",
  same: "in the set's units already",
};

const perJoint = (value) => (value.constructor === Object ? Object.entries(value).map(([joint, its]) => `${joint} ${its}`) : [value].flat()).join(", ");

function doing({ units, scale, offset, order, skip, only, control, grippers }) {
  const parts = [
    ...[units ?? []].flat().map((change) => UNITS[change] ?? change),
    scale != null && `scaled by ${perJoint(scale)}`,
    offset != null && `shifted by ${perJoint(offset)}`,
    order?.length > 0 && `joints in the order ${order.join(", ")}`,
    skip?.length > 0 && `but not ${skip.join(", ")}`,
    only && `only the ${only}`,
    control && `the actions are ${control}`,
    grippers && `grippers: ${grippers.join(", ") || "none"}`,
  ];
  return parts.filter(Boolean).join("; ");
}

// A condition that the page wrote names whole datasets, by how their ids start.
function subject(where, datasets) {
  if (!where) return "All episodes";
  const terms = (condition) => condition.match(/starts_with\(episode_id, '(?:[^']|'')*'\)/g) ?? [];
  const named = datasets.filter((dataset) => terms(dataset.where).length > 0 && terms(dataset.where).every((term) => where.includes(term)));
  const sorted = (all) => `(${all.toSorted().join(" OR ")})`;
  const isJustThose = where === `(${terms(where).join(" OR ")})` && sorted(terms(where)) === sorted(named.flatMap((dataset) => terms(dataset.where)));
  return isJustThose ? named.map(({ name }) => name).join(", ") : "Episodes chosen by a condition";
}

export function unitRules(element, rules, datasets, { add, save }) {
  const row = (rule) =>
    h(
      ".rule-row",
      h("div", h("p.text", h("b", subject(rule.where, datasets)), `: ${doing(rule)}`), rule.where && h("details.small", h("summary", "SQL"), h("pre", rule.where))),
      button("Remove", () => save(rules.filter((other) => other !== rule))),
    );
  const which = h("select", { ariaLabel: "Episodes to convert" }, datasets.map(({ name, where }) => h("option", { value: where }, name)), h("option", { value: "" }, "All episodes"));
  const how = h("select", { ariaLabel: "Conversion" }, Object.entries(UNITS).map(([value, words]) => h("option", { value }, words)));
  const spares = h("input", { type: "text", ariaLabel: "Joints to leave as they are", placeholder: "But not these joints" });
  function addRule() {
    const skip = spares.value.split(",").map((joint) => joint.trim()).filter(Boolean);
    add([{ ...(which.value && { where: which.value }), units: how.value, ...(skip.length && { skip }) }]);
  }
  fill(element, rules.length ? rules.map(row) : h("p.soft", "Values stay as they were recorded."), h("details", h("summary.small", "Add a conversion"), h(".row.adding", which, how, spares, button("Add", addRule))));
}
