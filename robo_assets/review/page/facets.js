// The values by which the list can be narrowed, each with its count.
import { get } from "./api.js";
import { address, button, changed, fill, h, ruleTitle, whole } from "./dom.js";

const FEW = 6;
const MOST_DRAWN = 2000; // a longer list is narrowed by typing
const opened = new Set(); // the facets that show all their values

// `counts` are the commonest of `total` values. The rest are fetched when they are asked for.
export function facet(name, { counts, total }, filter, signal) {
  const chosen = filter.getAll(name);
  if (!total && !chosen.length) return null;
  const worded = name === "finding" ? ruleTitle : String;
  const rows = h(".values");
  const finder = h("input", { type: "search", placeholder: `Find among ${whole(total)}`, ariaLabel: `Find a ${name}`, oninput: show });
  const toggle = button("", () => (opened.delete(name) || opened.add(name), show()), "", { className: "plain", id: `all of ${name}` });
  let all;

  function row(value, count) {
    const isChosen = chosen.includes(value);
    const others = isChosen ? chosen.filter((other) => other !== value) : [...chosen, value];
    const properties = { id: `${name} ${value}`, href: address("/", changed(filter, { [name]: others })), title: worded(value) };
    return h("a.value", { ...properties, ariaCurrent: isChosen ? "true" : null }, h("span.clipped", worded(value)), count !== null && h("span.small", whole(count)));
  }

  async function show() {
    const isOpen = () => opened.has(name) || finder.value !== "";
    if (isOpen() && counts.length < total) ({ counts } = await (all ??= get("facet", changed(filter, { name }), signal)));
    const count = new Map(counts);
    const typed = finder.value.toLowerCase();
    const fitting = [...new Set([...count.keys(), ...chosen])].filter((value) => worded(value).toLowerCase().includes(typed));
    const shown = fitting.filter((value, at) => at < (isOpen() ? MOST_DRAWN : FEW) || chosen.includes(value));
    const absent = counts.length < total ? null : 0; // a chosen value may be among those not fetched
    const rest = isOpen() && fitting.length > shown.length && h("p.small", `Type to find the other ${whole(fitting.length - shown.length)}.`);
    fill(rows, shown.map((value) => row(value, count.get(value) ?? absent)), rest);
    toggle.textContent = opened.has(name) ? "Show fewer" : `Show all ${whole(total)}`;
  }

  show();
  return h("section", { ariaLabel: name }, h("h4", name), rows, total > FEW && [toggle, finder]);
}
