// The list of episodes. Its filter, order, form and page are all in the address.
import { events, get, go, notify } from "./api.js";
import { episodeCards, episodeTable } from "./cards.js";
import { exclude, include, label, mayDecide, reword, saved } from "./decide.js";
import { address, button, changed, counted, duration, episodeLink, fill, h, link, rememberFocus, state, whole } from "./dom.js";
import { facet } from "./facets.js";
import { takeText } from "./keys.js";
import { mark, marked } from "./marks.js";
import { pager } from "./pager.js";
import { queued, returningTo, startQueue } from "./queue.js";
import { saveAsSet } from "./save_set.js";
import { searchBoxes } from "./search.js";

const WIDE = matchMedia("(min-width: 900px)");
const POLL_MS = 3000;
const NUMBERS_OF_HITS = [10, 20, 60, 200, 1000];
// These say how the episodes are shown, and not which.
const PRESENTATION = { sort: null, reversed: null, view: null, thumbnails: null };

const selection = new Map(); // by id: what the list showed of each when it was selected
let selectedUnder = "";

export async function browse(view) {
  const { main, query, signal } = view;
  const filter = changed(query, { page: null });
  const choice = changed(filter, PRESENTATION);
  // A selection never outlasts its filter, or a decision would reach episodes that are not shown.
  if (selectedUnder !== String(choice)) selection.clear();
  selectedUnder = String(choice);
  const refine = (changes) => go(address("/", changed(filter, changes)));
  const isTable = query.get("view") === "table";
  const search = searchBoxes(query, refine);
  const sort = h("select", { id: "sort", ariaLabel: "Order", onchange: () => refine({ sort: sort.value, reversed: null }) });
  const onCamera = () => go(address("/", changed(query, { thumbnails: camera.value || null })));
  const camera = h("select", { id: "camera", ariaLabel: "Camera of the thumbnails", hidden: true, onchange: onCamera });
  const otherForm = h("a.button", { href: address("/", changed(query, { view: isTable ? null : "table" })) }, isTable ? "Cards" : "Table");
  const save = button("Save as a set…", () => saveAsSet(filter, selection), "", { className: "decides" });
  const [bar, facets, results] = [h(".row.selection.decides"), h("div"), h(".stack")];
  // These stay in place while the rest is drawn again: keys typed into a box must not become shortcuts.
  const tools = [h(".row", search.words, sort, camera, otherForm, save), search.condition];
  const page = h(".browse", h("details.facets", { open: WIDE.matches }, h("summary", "Filters"), facets), h(".stack", tools, results));
  let list;
  let isAwaitingCheck = false;
  let seen = new Map(); // by id: the cards, and other pages' episodes that have a decision

  async function load() {
    await Promise.all([saved(), marked()]);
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
    draw();
    if (list.is_unchecked) loadWhenChecked();
  }

  function draw() {
    const restoreFocus = rememberFocus();
    const scrolled = results.querySelector(".episode-table")?.scrollLeft;
    const order = query.get("sort") ?? Object.keys(list.orders)[0];
    const showing = { filter, order, camera: query.get("thumbnails"), onselect };
    fill(sort, Object.entries(list.orders).map(([value, text]) => h("option", { value }, text))).value = order;
    const cameras = [...new Set([...list.cameras, showing.camera])].filter(Boolean);
    fill(camera, h("option", { value: "" }, "Any camera"), cameras.map((value) => h("option", { value }, value))).value = showing.camera ?? "";
    camera.hidden = isTable || Boolean(list.hits) || (cameras.length < 2 && !showing.camera);
    if (!document.activeElement.matches(".facets input")) {
      fill(facets, Object.entries(list.facets).map(([name, values]) => facet(name, values, filter, signal)));
    }
    const none = list.total
      ? state("Nothing matches", "Widen the filter, or clear it.")
      : state("No episode has been read yet", "Put recordings in this home's raw/ folder, and ", link("/build", {}, "build"), ".");
    const episodes = list.count ? (isTable ? episodeTable : episodeCards)(list, showing) : none;
    fill(results, list.hits && aboutHits(), h(".row", counts(), bar), episodes, pager("/", list, filter));
    restoreFocus();
    showSelection();
    results.querySelector(".episode-table")?.scrollTo({ left: scrolled });
  }

  function showSortedColumn() {
    const [table, heading] = [".episode-table", "th[aria-sort]"].map((selector) => results.querySelector(selector));
    if (heading) table.scrollLeft += Math.max(0, heading.getBoundingClientRect().right - table.getBoundingClientRect().right + 8);
  }

  const counts = () => [
    h("b", { id: "count" }, counted(list.count, "episode")),
    list.seconds > 0 && h("span.soft", duration(list.seconds), list.untimed > 0 && `, and ${whole(list.untimed)} without a rate`),
    choice.size > 0 && [h("span.soft", `of ${whole(list.total)}`), link("/", changed(filter, Object.fromEntries([...choice].map(([name]) => [name, null]))), "Clear the filter")],
    list.seen > 0 && h("span.soft", { id: "seen" }, `${whole(list.seen)} seen`),
    list.seen > 0 && list.seen < list.count && button("Resume", resume, "", { title: "Open the first episode that has not been seen" }),
    list.is_unchecked && h("span.soft", { id: "unchecked" }, "The raw files have yet to be checked for changes."),
  ];

  function aboutHits() {
    const top = h("select", { id: "top", ariaLabel: "How many matches", onchange: () => refine({ top: top.value }) });
    fill(top, [...new Set([...NUMBERS_OF_HITS, list.top])].map((value) => h("option", { value }, value))).value = list.top;
    const sought = query.has("like") ? ["most like ", episodeLink(query.get("like"))] : `whose pictures best match “${query.get("pictures")}”`;
    const unsearched = list.unsearched > 0 && h("span.problem", `${counted(list.unsearched, "episode")} could not be searched. A `, link("/build", {}, "build"), " adds new ones, but no clips, strips or episodes that cannot be read.");
    return h(".row.soft", "The", top, h("span.text", "episodes ", sought, ". A low match is listed too."), unsearched);
  }

  function resume() {
    view.loading(async () => {
      startQueue();
      const [[id]] = await Promise.all([get("ids", changed(filter, { review: "not seen" }), signal), queued(filter)]);
      if (id) go(address("/episode", changed(filter, { id })));
    });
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

  // Not under a dialog, whose decision is on what was shown when it opened.
  async function followOthers() {
    while (!signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (document.hidden || !list || signal.aborted) continue;
      const latest = await get("state", {}, signal).catch(() => list.state); // the next action says why
      if (latest !== list.state && !document.querySelector("dialog")) events.dispatchEvent(new Event("changed"));
    }
  }

  function onselect(id, isSelected) {
    if (isSelected) selection.set(id, seen.get(id));
    else selection.delete(id);
    showSelection();
  }

  const cards = () => [...main.querySelectorAll(".episode a.open")];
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
    if (!chosen.size && [include, toggleSeen].includes(decision)) notify("ok", "No episode is selected.");
    else if (!chosen.size) takeText("No episode is selected", "Nothing is saved. Tick some, or select all.", typed);
    else if (await decision(chosen, typed)) select([]);
  };
  function rewordShown(chosen, typed) {
    const card = chosen.size === 1 ? list.episodes.find(({ episode_id }) => chosen.has(episode_id)) : null;
    return reword(chosen, typed, card?.task ?? "");
  }
  const areSeen = (chosen) => list.seen === list.count || [...chosen.keys()].every((id) => list.episodes.some((one) => one.episode_id === id && one.is_seen));
  function toggleSeen(chosen) {
    return mayDecide() && Boolean(mark(chosen, !areSeen(chosen)).then(load));
  }
  const move = (by) => () => cards()[Math.max(0, cards().indexOf(document.activeElement) + by)]?.focus();

  function showSelection() {
    for (const box of main.querySelectorAll(".episode input")) box.checked = selection.has(box.value);
    if (!selection.size || !list) return fill(bar, list?.count > 0 && button("Select all", selectAll, "A"));
    fill(
      bar,
      h("b", `${whole(selection.size)} selected`),
      button("Exclude…", onChosen(exclude), "X"),
      button("Include", onChosen(include), "I"),
      button("Reword…", onChosen(rewordShown), "R"),
      button("Label…", onChosen(label), "L"),
      button(areSeen(selection) ? "Not seen" : "Seen", onChosen(toggleSeen), "V"),
      button("Clear", () => select([]), "Esc"),
    );
  }

  events.addEventListener("changed", load, { signal });
  await load();
  fill(main, page);
  showSelection();
  followOthers();
  view.focus = returningTo.id && document.getElementById(`episode ${returningTo.id}`);
  returningTo.id = null;
  showSortedColumn();
  view.keys = {
    "/": (_, typed = "") => {
      search.box.focus();
      search.box.value += typed;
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
    v: onChosen(toggleSeen),
  };
}
