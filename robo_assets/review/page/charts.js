// Figures and small charts that stand still.
import { counted, h, number, percent } from "./dom.js";

// Each is a title, a value and perhaps a note.
export const tiles = (...all) => h("dl.tiles", all.map(([title, value, note]) => h(".card", h("dt", title), h("dd", value), note && h("dd.small", note))));

// The largest must come first.
export function bars(rows) {
  const bar = ({ name, value, text, hint = "" }) => [
    h("span.name", { title: name }, name || "not known"),
    h(".bar", { style: { width: percent(value / (rows[0].value || 1)) } }),
    h("span.small", { title: hint }, text),
  ];
  return h(".bars", rows.map(bar));
}

export function histogram({ title, unit, bin_width, counts, median, beyond }) {
  const tallest = Math.max(...counts);
  const bin = (count, at) => {
    const end = beyond && at === counts.length - 1 ? `${unit} and more` : ` to ${number((at + 1) * bin_width)}${unit}`;
    const bar = count > 0 && h(".bar", { style: { height: percent(count / tallest) } });
    return h("div", { title: `${number(at * bin_width)}${end}: ${counted(count, "episode")}` }, bar);
  };
  return h(
    "figure",
    h("h4", title, h("span.small", ` median ${number(median)}${unit}`)),
    h(".histogram", { role: "img", ariaLabel: title }, counts.map(bin)),
    h("figcaption.row", "0", h(".row.end", number(counts.length * bin_width), beyond && "+", unit)),
  );
}

function svg(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
  element.append(...children);
  return element;
}

// `points` lie in a square of 100, as summaries/charts.py places them.
export function line({ name, low, high, points }) {
  const picture = svg("svg", { viewBox: "0 -10 100 120", preserveAspectRatio: "none", role: "img", "aria-label": name }, svg("polyline", { points }));
  return h("figure", h("figcaption", h("b.text.lines", name), `${number(low)} to ${number(high)}`), picture);
}
