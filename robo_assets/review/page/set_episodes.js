// The form's words about the episodes that a set chooses.
import { counted, h, whole } from "./dom.js";

const MOST_NAMED = 6;

export const leftOutWords = (reason) => reason.replace("by `where`", "by its condition").replace("`source_splits`", "the set's splits");

export function chosenEpisodes({ count, datasets, left_out, unready }) {
  const named = datasets.slice(0, MOST_NAMED);
  const rest = count - named.reduce((total, dataset) => total + dataset.count, 0);
  return [
    h("p.text", { id: "chosen" }, h("b", counted(count, "episode")), count > 0 && ": ", named.map(({ name, count }) => `${whole(count)} of ${name}`).join(", "), rest > 0 && `, and ${whole(rest)} of other datasets`),
    unready.length > 0 && h("p.small.text", `It does not count what a build must read first: ${unready.slice(0, MOST_NAMED).join(", ")}${unready.length > MOST_NAMED ? " and more" : ""}.`),
    left_out.length > 0 && h("p.small.text", "Left out: ", left_out.map(([reason, count]) => `${whole(count)} ${leftOutWords(reason)}`).join("; "), "."),
  ];
}
