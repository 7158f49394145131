// The views that are drawn from one answer each, and ask for nothing more. The report holds them all.
import { h, isServed, link } from "./dom.js";
import { findingsView } from "./findings.js";
import { listing } from "./listing.js";
import { overview } from "./overview.js";

const episodeTable = (table) => [
  h(
    "p.soft",
    "The worst that still reach a trainer come first. An episode is broken or changed if its files went bad or changed after its last good build, whose outputs are still served. A blank measure was not taken. Click a heading to sort. ",
    isServed && link("/", {}, "Show them as cards"),
  ),
  listing("episodes", table).element,
];
const outputTable = (table) => [h("p.soft", "All that has been built, the largest first. A set's page has the line of code that loads each of its exports."), listing("outputs", table).element];

// By the name of their answer in summaries/__init__.py, which is also their address.
export const SUMMARIES = {
  overview: { title: "Overview", draw: overview },
  findings: { title: "Findings", draw: findingsView },
  table: { title: "Episodes", draw: episodeTable },
  outputs: { title: "Outputs", draw: outputTable },
};

export function summary(name, answer) {
  const { title, draw } = SUMMARIES[name];
  return h(".narrow.stack", h("h2", title), draw(answer));
}
