// The list of episodes. Its filter, order and page are all in the address.
import { events, get, go, notify } from "./api.js";
import { exclude, include, label, reword, saved } from "./decide.js";
import { address, button, counted, duration, fill, h, link, number, rememberFocus, state, tag, thumbnail, whole } from "./dom.js";
import { takeText } from "./keys.js";
import { startQueue } from "./queue.js";
import { saveAsSet } from "./save_set.js";

const SHOWN_VALUES = 6;
const WIDE = matchMedia("(min-width: 900px)");

const selection = new Map(); // by id: what the list showed of each when it was selected
let selectedUnder = "";

export async function browse(view) {
  const { main, query, signal } = view;
  const filter = changed(query, { page: null });
  // A selection never outlasts its filter, or a decision would reach episodes that are not shown.
  if (selectedUnder !== String(filter)) selection.clear();
  selectedUnder = String(filter);
  const where = h("input", {
    id: "where",
    type: "search",
    value: query.get("where") ?? "",
    placeholder: "SQL condition, such as: idle_share > 0.3 AND task ILIKE '%mug%'",
    ariaLabel: "SQL condition",
    spellcheck: false,
    autocapitalize: "off",
  });
  const refine = (changes) => go(address("/", changed(filter, changes)));
  const onsubmit = (event) => (event.preventDefault(), refine({ where: where.value.trim() || null }));
  const search = h("form.search", { onsubmit }, where, h("button", "Apply"));
  const sort = h("select", { id: "sort", ariaLabel: "Order", onchange: () => refine({ sort: sort.value }) });
  const [bar, facets, results] = [h(".row.selection.decides"), h("div"), h(".stack")];
  // These stay in place while the rest is drawn again: keys typed into a box must not become shortcuts.
  const tools = h(".row", search, sort, button("Save as a set…", () => saveAsSet(filter, [...selection.keys()]), "", { className: "decides" }));
  const page = h(".browse", h("details.facets", { open: WIDE.matches }, h("summary", "Filters"), facets), h(".stack", tools, results));
  let list;
  let isAwaitingCheck = false;
  let seen = new Map(); // by id: the cards, and other pages' episodes that have a decision

  async function load() {
    await saved();
    let latest;
    try {
      latest = await get("episodes", query, signal);
    } catch (failure) {
      if (signal.aborted || !query.size) throw failure;
      sort.hidden = true;
      return fill(results, state("This filter cannot be used", failure.message, " ", link("/", {}, "Clear the filter")));
    }
    if (selection.size) {
      const matching = new Set(await get("ids", filter, signal));
      for (const id of selection.keys()) if (!matching.has(id)) selection.delete(id);
    }
    list = latest;
    seen = new Map(Object.entries(list.decided));
    for (const { episode_id, content_hash } of list.episodes) if (!seen.has(episode_id)) seen.set(episode_id, { content_hash });
    const restoreFocus = rememberFocus();
    fill(sort, Object.entries(list.orders).map(([value, text]) => h("option", { value }, text))).value = query.get("sort") ?? "worst";
    if (!document.activeElement.matches(".facets input")) {
      fill(facets, Object.entries(list.facets).map(([name, counts]) => facet(name, counts, filter)));
    }
    const isFiltered = changed(filter, { sort: null }).size > 0;
    const count = [
      h("b", { id: "count" }, counted(list.count, "episode")),
      list.seconds > 0 && h("span.soft", duration(list.seconds)),
      isFiltered && [h("span.soft", `of ${whole(list.total)}`), link("/", {}, "Clear the filter")],
      !isFiltered && list.count > 0 && link("/table", {}, "Show as a table"),
      list.is_unchecked && h("span.soft", { id: "unchecked" }, "The raw files have yet to be checked for changes."),
    ];
    const none = list.total
      ? state("Nothing matches", "Widen the filter, or clear it.")
      : state("No episode has been read yet", "Put recordings in this home's raw/ folder, and ", link("/build", {}, "build"), ".");
    fill(results, h(".row", count, bar), list.count ? h(".cards", list.episodes.map(episodeCard)) : none, pager(list, filter));
    restoreFocus();
    showSelection();
    if (list.is_unchecked) loadWhenChecked();
  }

  async function loadWhenChecked() {
    if (isAwaitingCheck) return;
    isAwaitingCheck = true;
    try {
      await get("checked", {}, signal).finally(() => (isAwaitingCheck = false));
      await load();
    } catch (failure) {
      if (!signal.aborted) notify("error", `The raw files were not checked for changes. ${failure.message}`);
    }
  }

  function episodeCard(episode) {
    const id = episode.episode_id;
    const onchange = ({ target }) => (target.checked ? selection.set(id, seen.get(id)) : selection.delete(id), showSelection());
    const kept = (episode.ranges ?? []).map(({ first_step, end_step }) => `${first_step}:${end_step ?? ""}`).join(", ");
    return h(
      `article.episode.${episode.status}`,
      h(
        "a",
        { id: `episode ${id}`, href: address("/episode", changed(filter, { id })), onclick: startQueue, title: episode.reason ?? "" },
        episode.num_cameras === 0 ? h(".thumbnail", h("span.small", "No camera")) : thumbnail(id, { version: episode.content_hash }),
        h("b.clipped", episode.task || "No task"),
        h("code.soft.clipped.tail", h("bdi", id)),
        h(
          ".row.small",
          episode.duration_s ? duration(episode.duration_s) : episode.num_frames && counted(episode.num_frames, "step"),
          episode.measure !== null && h("b", number(episode.measure) + list.unit),
          tag(episode.status),
          (episode.flags ?? []).map((flag) => tag(flag.severity, flag.rule)),
          kept && tag("edited", `keeps ${kept}`),
          episode.num_subtasks > 0 && tag("edited", counted(episode.num_subtasks, "subtask")),
          episode.labels.map((text) => tag("edited", text)),
        ),
      ),
      h("input.decides", { type: "checkbox", value: id, onchange, ariaLabel: `Select ${id}` }),
    );
  }

  const cards = () => [...main.querySelectorAll(".episode > a")];
  const focusedBox = () => document.activeElement.closest(".episode")?.querySelector("input");
  const select = (pairs) => (selection.clear(), pairs.forEach((pair) => selection.set(...pair)), showSelection());
  const selectAll = () =>
    view.loading(async () => {
      const shown = seen;
      const contents = Object.entries(await get("contents", filter, signal));
      select(contents.map(([id, content_hash]) => [id, shown.get(id) ?? { content_hash }]));
    });
  const onChosen = (decision) => async (_, typed) => {
    const focused = focusedBox()?.value;
    const chosen = new Map(selection.size || !focused ? selection : [[focused, seen.get(focused)]]);
    if (!chosen.size && decision === include) notify("ok", "No episode is selected.");
    else if (!chosen.size) takeText("No episode is selected", "Nothing is saved. Tick some, or select all.", typed);
    else if (await decision(chosen, typed)) select([]);
  };
  function rewordShown(chosen, typed) {
    const card = chosen.size === 1 ? list.episodes.find(({ episode_id }) => chosen.has(episode_id)) : null;
    return reword(chosen, typed, card?.task ?? "");
  }
  const move = (by) => () => cards()[Math.max(0, cards().indexOf(document.activeElement) + by)]?.focus();

  function showSelection() {
    for (const box of main.querySelectorAll(".episode input")) box.checked = selection.has(box.value);
    if (!selection.size) return fill(bar, list?.count > 0 && button("Select all", selectAll, "A"));
    fill(
      bar,
      h("b", `${whole(selection.size)} selected`),
      button("Exclude…", onChosen(exclude), "X"),
      button("Include", onChosen(include), "I"),
      button("Reword…", onChosen(rewordShown), "R"),
      button("Label…", onChosen(label), "L"),
      button("Clear", () => select([]), "Esc"),
    );
  }

  events.addEventListener("changed", load, { signal });
  await load();
  fill(main, page);
  showSelection();
  view.keys = {
    "/": (_, typed = "") => {
      where.focus();
      where.value += typed;
    },
    Enter: () => cards()[0]?.click(),
    ArrowRight: move(1),
    ArrowLeft: move(-1),
    s: () => focusedBox()?.click(),
    a: selectAll,
    Escape: () => select([]),
    x: onChosen(exclude),
    i: onChosen(include),
    r: onChosen(rewordShown),
    l: onChosen(label),
  };
}

// A copy in which each name has these values: none, one or a list.
export function changed(query, changes) {
  const copy = new URLSearchParams(query);
  for (const [name, values] of Object.entries(changes)) {
    copy.delete(name);
    for (const value of [values ?? []].flat()) copy.append(name, value);
  }
  return copy;
}

function facet(name, counts, filter) {
  const chosen = filter.getAll(name);
  const count = new Map(counts);
  const values = [...new Set([...count.keys(), ...chosen])];
  if (!values.length) return null;
  const rows = h("div");
  function show(typed) {
    const fitting = values.filter((value) => value.toLowerCase().includes(typed.toLowerCase()));
    const shown = fitting.filter((value, at) => at < SHOWN_VALUES * (typed ? 4 : 1) || chosen.includes(value));
    const row = (value) => {
      const isChosen = chosen.includes(value);
      const others = isChosen ? chosen.filter((other) => other !== value) : [...chosen, value];
      const properties = { id: `${name} ${value}`, href: address("/", changed(filter, { [name]: others })), title: value };
      const number = h("span.small", whole(count.get(value) ?? 0));
      return h("a.value", { ...properties, ariaCurrent: isChosen ? "true" : null }, h("span.clipped", value), number);
    };
    fill(rows, shown.map(row));
  }
  show("");
  const oninput = ({ target }) => show(target.value);
  const finder = { type: "search", placeholder: `Find among ${whole(values.length)}`, ariaLabel: `Find a ${name}`, oninput };
  return h("section", { ariaLabel: name }, h("h4", name), rows, values.length > SHOWN_VALUES && h("input", finder));
}

function pager({ page, page_size, count }, filter) {
  const pages = Math.ceil(count / page_size);
  const to = (number, text) => h("a.button", { href: address("/", changed(filter, { page: number })) }, text);
  const place = h("span.soft", `Page ${whole(page)} of ${whole(pages)}`);
  return pages > 1 && h(".row.middle", page > 1 && to(page - 1, "← Previous"), place, page < pages && to(page + 1, "Next →"));
}
