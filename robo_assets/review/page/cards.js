// A page of the list, as cards or as a table. Either way an episode is an `.episode` with a link and a box.
import { address, changed, counted, duration, h, number, ruleTitle, tag, thumbnail } from "./dom.js";
import { startQueue } from "./queue.js";

const PREVIEW_MOMENTS = 8;

// `showing` has the list's `filter`, its `order`, the thumbnails' `camera`, and `onselect`.
export function episodeCards(list, showing) {
  const unit = list.measures[showing.order]?.[1];
  const card = (episode) => {
    const measure = episode.measures[showing.order] ?? null;
    const hit = list.hits?.[episode.episode_id];
    const contents = [
      picture(episode, hit, showing.camera),
      h("b.clipped", episode.task || "No task"),
      h("code.soft.clipped.tail", h("bdi", episode.episode_id)),
      h(".row.small", length(episode), hit && h("b", `${number(hit.score)} match`), measure !== null && h("b", number(measure) + unit), tags(episode)),
      episode.status === "excluded" && h("p.small.text.why", episode.reason),
    ];
    return h(`article.episode.${episode.status}`, opener(episode, hit, showing.filter, contents), box(episode, showing));
  };
  return h(".cards", list.episodes.map(card));
}

export function episodeTable(list, showing) {
  const { filter, order } = showing;
  const isMeasured = (name) => name === order || list.episodes.some(({ measures }) => measures[name] !== null);
  const measures = Object.keys(list.measures).filter(isMeasured);
  const heading = (sort, text, isNumber) => {
    const isReversed = sort === order && filter.has("reversed");
    const direction = Boolean(isNumber) === isReversed ? "ascending" : "descending";
    const href = address("/", changed(filter, { sort, reversed: sort === order && !isReversed ? "1" : null }));
    return h(isNumber ? "th.number" : "th", { ariaSort: sort === order ? direction : null }, h("a", { href, id: `sort by ${sort}` }, text));
  };
  const heads = [heading("recorded", "Episode"), heading("task", "Task"), h("th", "State"), heading("longest", "Steps", true), measures.map((name) => heading(name, list.measures[name][0], true))];
  const row = (episode) =>
    h(
      `tr.episode.${episode.status}`,
      h("td.id", box(episode, showing), opener(episode, list.hits?.[episode.episode_id], filter, h("code.clipped.tail", { title: episode.episode_id }, h("bdi", episode.episode_id)))),
      h("td", h("span.clipped", { title: episode.task }, episode.task)),
      h("td", h(".row", tags(episode)), episode.status === "excluded" && h("p.small.text.why", episode.reason)),
      [episode.num_frames, ...measures.map((name) => episode.measures[name])].map((value) => h("td.number", value !== null && number(value))),
    );
  return h(".card.scroll.episode-table", h("table", h("thead", h("tr", heads)), h("tbody", list.episodes.map(row))));
}

function opener({ episode_id: id, reason }, hit, filter, contents) {
  return h("a.open", { id: `episode ${id}`, href: address("/episode", changed(filter, { id, step: hit?.step })), onclick: startQueue, title: reason ?? "" }, contents);
}

function box({ episode_id: id }, { onselect }) {
  return h("input.decides", { type: "checkbox", value: id, onchange: ({ target }) => onselect(id, target.checked), ariaLabel: `Select ${id}` });
}

const length = ({ duration_s, num_frames }) => (duration_s ? duration(duration_s) : num_frames && counted(num_frames, "step"));

function tags({ status, is_seen, flags, ranges, num_subtasks, labels }) {
  const kept = (ranges ?? []).map(({ first_step, end_step }) => `${first_step}:${end_step ?? ""}`).join(", ");
  return [
    tag(status),
    is_seen && tag("info", "seen"),
    (flags ?? []).map((flag) => tag(flag.severity, ruleTitle(flag.rule))),
    kept && tag("edited", `keeps ${kept}`),
    num_subtasks > 0 && tag("edited", counted(num_subtasks, "subtask")),
    labels.map((text) => tag("edited", text)),
  ];
}

// A mouse that moves across it runs through the episode.
function picture({ episode_id: id, content_hash: version, cameras }, hit, camera) {
  const name = hit?.camera ?? camera;
  if (cameras?.length === 0) return h(".thumbnail", h("span.small", "No camera"));
  if (name && cameras && !cameras.includes(name)) return h(".thumbnail", h("span.small", `No camera ${name}`));
  const element = thumbnail(id, { version, name, step: hit?.step });
  const image = element.querySelector("img");
  const [still, place] = [image.src, h(".moment", { hidden: true })];
  let wanted = null;
  element.append(place);
  element.onpointermove = async ({ pointerType, clientX }) => {
    const { left, width } = element.getBoundingClientRect();
    const moment = Math.max(0, Math.min(PREVIEW_MOMENTS - 1, Math.floor(((clientX - left) / width) * PREVIEW_MOMENTS)));
    if (pointerType !== "mouse" || moment === wanted) return;
    wanted = moment;
    const share = moment / (PREVIEW_MOMENTS - 1);
    const next = h("img", { src: address("/api/thumbnail", { id, version, name, share }) });
    const isThere = await next.decode().then(() => true, () => false);
    if (!isThere || wanted !== moment) return;
    image.src = next.src;
    place.hidden = false;
    place.style.setProperty("--share", share);
  };
  element.onpointerleave = () => {
    if (wanted !== null) image.src = still;
    [wanted, place.hidden] = [null, true];
  };
  return element;
}
