// The episodes to go through. It is fixed when the first is opened, as decisions change the order.
// The tab keeps it, so that a reload does not lose the place.
import { get } from "./api.js";
import { remembered } from "./memory.js";

const stored = remembered("queue", { filter: null, ids: [] });
let queue = { filter: stored.get().filter, ids: Promise.resolve(stored.get().ids) };

export function startQueue() {
  queue = { filter: null, ids: null };
}

export function queued(filter) {
  if (queue.filter !== String(filter)) {
    const own = (queue = { filter: String(filter), ids: get("ids", filter) });
    own.ids.then(
      (ids) => queue === own && stored.set({ filter: own.filter, ids }),
      () => queue === own && startQueue(), // so that it is asked for again
    );
  }
  return queue.ids;
}

// The list that an episode's page was left for shows the first of these that it has.
export const returningTo = { ids: [] };
