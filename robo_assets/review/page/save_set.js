// Leads from the list to the form of a new set, which then asks what the list's choice means.
import { get, go, post } from "./api.js";
import { contentHashes, mayDecide } from "./decide.js";
import { address } from "./dom.js";

const TICKED = "ticked episodes";

// `selected` is a Map of the ticked episodes, as for a decision. They may be too many for an address.
export function saveAsSet(filter, selected) {
  if (!mayDecide()) return;
  if (!selected.size) return go(address("/set/edit", { filter: String(filter) }));
  const ticked = String(Date.now());
  sessionStorage.setItem(TICKED, JSON.stringify({ ticked, episodes: contentHashes(selected) }));
  go(address("/set/edit", { ticked }));
}

// The `where` that the form's address stands for, and `words` about it.
export async function proposal(query, signal) {
  if (query.has("filter")) return get("where", new URLSearchParams(query.get("filter")), signal);
  if (!query.has("ticked")) return null;
  const { ticked, episodes } = JSON.parse(sessionStorage.getItem(TICKED) ?? "{}");
  if (ticked !== query.get("ticked")) throw new Error("This tab no longer knows which episodes were ticked. Tick them again.");
  return post("ticked", { episodes });
}
