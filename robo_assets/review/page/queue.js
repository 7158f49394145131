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

// Decisions and marks move episodes in the list, or take them out. So the way back leads to the next
// one of the queue that is still `listed`, or to `id` itself where that has stayed before it.
export function placeToReturnTo(id, queue, listed) {
  const places = new Map(listed.map((one, place) => [one, place]));
  const [own, next] = [places.get(id), places.get(queue.slice(queue.indexOf(id) + 1).find((one) => places.has(one)))];
  if (own === undefined) return next ?? Math.max(0, listed.length - 1);
  return next === undefined || next === own + 1 || !queue.includes(id) ? own : next;
}

// The episode on which the list puts the focus.
export const returningTo = { id: null };
