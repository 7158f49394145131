// The episodes to go through. It is fixed when the first is opened, as decisions change the order.
import { get } from "./api.js";

let queue = { filter: null, ids: null };

export function startQueue() {
  queue = { filter: null, ids: null };
}

export function queued(filter) {
  if (queue.filter !== String(filter)) queue = { filter: String(filter), ids: get("ids", filter) };
  return queue.ids;
}
