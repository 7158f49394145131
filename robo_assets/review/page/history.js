// The latest decisions that anyone has made on this home's page. Each can be undone.
import { events, get } from "./api.js";
import { saved, undoEntry } from "./decide.js";
import { button, episodeLink, fill, h, state, tag, whole } from "./dom.js";
import { pager } from "./pager.js";

export async function decisionHistory({ main, query, signal }) {
  const page = Number(query.get("page") ?? 1);

  async function load() {
    await saved();
    const { entries, count, page_size } = await get("history", { page }, signal);
    if (!count) return fill(main, state("No decision has been made here yet", "Exclusions, trims, labels and wordings will be listed here, to be undone."));
    const advice = "The latest come first. Decisions by command or in a spreadsheet are not listed.";
    fill(main, h(".narrow.stack", h("h2", "History"), h("p.soft", advice), h(".card.history", entries.map(entryRow)), pager("/history", { page, page_size, count }, new URLSearchParams())));
  }

  events.addEventListener("changed", load, { signal });
  await load();
}

function entryRow(entry) {
  const { made_at, done, count, episode_ids, is_undone } = entry;
  const when = new Date(made_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const more = count > episode_ids.length && h("span.small", `and ${whole(count - episode_ids.length)} more`);
  const undo = button("Undo", () => undoEntry(entry), "", { className: "decides", ariaLabel: `Undo: ${done}` });
  return h(".entry", h(".stack.tight", h(".row", h("b.text", done), h("span.small", when)), h(".row", episode_ids.map((id) => episodeLink(id)), more)), is_undone ? tag("info", "undone") : undo);
}
