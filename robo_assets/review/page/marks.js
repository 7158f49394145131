// Marking episodes as seen. A mark decides nothing, so it is not in the history.
import { notify, post } from "./api.js";
import { contentHashes } from "./decide.js";

let marking = Promise.resolve();

export const marked = () => marking;

// `chosen` is a Map, as for a decision.
export function mark(chosen, is_seen) {
  const episodes = contentHashes(chosen);
  marking = marking.then(() => post("mark", { episodes, is_seen })).catch((failure) => notify("error", "Not marked. ", failure.message));
  return marking;
}
