// The sets of a home, and what one of them holds.
import { events, get, go, post } from "./api.js";
import { startBuild } from "./build.js";
import { bars, tiles } from "./charts.js";
import { dialog, exclude } from "./decide.js";
import { address, button, card, counted, duration, episodeLink, fill, h, link, number, percent, ruleTitle, state, sum, table, tag, thumbnail, whole } from "./dom.js";
import { leftOutWords } from "./set_episodes.js";
import { place } from "./places.js";
import { notFresh, reason, stateTag } from "./staleness.js";

const MOST_BARS = 12;
const MOST_NAMED_RANGES = 12;
const MOST_FILMS = 2;
const MOMENTS = [0, 0.33, 0.67, 1];
const SET = "training_set";

const ownRow = (rows, asset, name) => rows.find((row) => row.asset === asset && row.partition === name);
const standingTag = (set, own) => (set.is_removed ? tag("info", "removed") : own && stateTag(own.state));

export async function sets({ main, signal }) {
  const all = await get("sets", {}, signal);
  const advice = ["Filter or tick the ", link("/", {}, "episodes"), " and choose “Save as a set”, or start from all of them."];
  const start = h("a.button.primary.decides", { href: "/set/edit" }, "New set");
  function entry(set, rows) {
    const { asset, name, episodes, frames, is_removed } = set;
    const own = rows && ownRow(rows, asset, name);
    const isFailed = own?.state === "failed" && !is_removed;
    const failedExports = asset === SET && !own && rows?.some((row) => row.partition === name && row.state === "failed" && row.title.includes(" export of "));
    const holds = `${counted(Number(episodes), "episode")}, ${counted(Number(frames), "frame")}`;
    return h(
      `a.card.stack.tight.set-card${is_removed ? ".removed" : ""}${isFailed ? ".failed" : ""}`,
      { href: address("/set", { asset, name }) },
      h(".row", h("h3", name), standingTag(set, own), failedExports && tag("error", "export failed")),
      episodes ? h("span.soft", isFailed || is_removed ? `Its last good build had ${holds}` : holds) : h("span.soft", isFailed ? "Open it to see why" : "It holds nothing yet"),
      asset !== SET && h("span.small", "The SO-100 index"),
    );
  }
  const cards = h(".cards.wide", all.map((set) => entry(set)));
  const show = () => notFresh().then((rows) => fill(cards, all.map((set) => entry(set, rows))), (failure) => cards.after(unknown(failure)));
  fill(main, all.length ? h(".narrow.stack", h(".row", h("h2", "Sets"), h(".row.end", start)), cards, h("p.small.decides", advice)) : state("There is no set yet", advice, h("br"), h("br"), start));
  if (all.length) show();
}

const unknown = (failure) => h("p.problem.text", `Whether this is up to date is not known. ${failure.message}`);

export async function oneSet({ main, query, signal }) {
  async function load() {
    const set = await get("set", query, signal);
    const change = (text, kind = "") => set.table && h(`a.button.decides${kind}`, { href: address("/set/edit", { name: set.table }) }, text);
    const findings = set.findings.map(({ severity, rule, meaning, count, messages }) =>
      h("details", h("summary", tag(severity), " ", meaning ?? ruleTitle(rule), count > 1 && h("span.small", ` ${counted(count, "finding")}`)), messages.map((text) => h("p.text.lines", text))),
    );
    const actions = h(
      ".row.end",
      set.summary && link("/", set.asset === SET ? { set: set.name } : { output: `${set.asset}/${set.name}` }, "Browse its episodes"),
      change("Change"),
      set.table === set.name && button("Delete…", () => deleteSet(set), "", { className: "danger decides" }),
    );
    const [title, standing, outputs] = [h(".row"), h(".stack.tight"), h(".stack")];
    function show(rows) {
      const own = ownRow(rows, set.asset, set.name);
      const isFailed = own?.state === "failed";
      const build = button("Build", () => startBuild(set.asset === SET ? set.name : ""), "", { className: "primary decides" });
      const isDue = rows.some((row) => row.partition === set.name && ["stale", "missing", "held"].includes(row.state));
      fill(title, h("h2.text", set.name), standingTag(set, own), actions);
      fill(outputs, set.outputs?.map((output) => exported(output, !set.is_removed && ownRow(rows, output.asset, set.name))));
      if (set.is_removed) fill(standing, h(".card.stack.tight.banner.info", h("h3", "This set is no longer in robo_assets.toml"), h("p", "Its files are as it was last built, and are no longer kept up to date. ", pruning())));
      else if (isFailed) fill(standing, h(".card.stack.tight.banner.error", h("h3", "Its last build failed"), reason(own), set.summary && h("p.small", "Below is its last good build, which trainers still get."), h(".row", change("Mend it", ".primary"))));
      else if (!set.summary) fill(standing, state("This set has not been built", build));
      else fill(standing, h("p.small", "As it was last built."), own && reason(own), isDue && h(".row", build));
    }
    show([]);
    const checking = standing.appendChild(h("p.small", "Checking whether it is up to date…"));
    notFresh().then(show, (failure) => checking.replaceWith(unknown(failure)));
    const condition = set.where && h("details.small", h("summary", "Its condition in SQL, as last built"), h("pre", set.where));
    fill(
      main,
      h(".narrow.stack", title, standing, set.summary && totals(set), set.outputs?.length > 0 && card("Load it", outputs), findings.length > 0 && card("Needs a look", findings), set.summary && contents(set), condition),
    );
  }
  events.addEventListener("changed", load, { signal });
  await load();
}

function exported({ asset, title, places }, own) {
  return h(".stack.tight", h(".row", h("b", title), own && stateTag(own.state)), own && asset !== SET && reason(own), places.map(place), !places.length && !own && h("p.small", "It has no files."));
}

const pruning = () => [h("code", "robo-assets build --prune"), " deletes them, with every other output that is left over."];

async function deleteSet({ table: name, outputs }) {
  const { seen } = await get("set_form", { name });
  const folders = outputs.flatMap(({ places }) => places.map(({ path }) => h("li", h("code", path))));
  const question = [
    h("p", "Its table and its variants are taken out of robo_assets.toml. Comments stay."),
    folders.length > 0 ? [h("p", "No file is deleted. These, and the outputs of any variant, stay as they are, and are no longer kept up to date:"), h("ul.folders", folders), h("p", pruning())] : h("p", "It has no outputs, and no file is deleted."),
  ];
  if (!(await dialog(`Delete the set ${name}?`, question, "Delete", () => post("delete_set", { name, seen })))) return;
  go("/sets");
  events.dispatchEvent(new Event("changed"));
}

function totals({ summary, shares, left_out }) {
  return tiles(
    ["Episodes", whole(summary.episodes ?? 0)],
    ["Time", duration(sum(shares.task.map(({ seconds }) => seconds)))],
    ["Frames", whole(summary.frames ?? 0)],
    ["Held out", whole(summary.validation_episodes ?? 0)],
    ["Left out", whole(sum(left_out.map(({ count }) => count)))],
  );
}

function contents(set) {
  const leftOut = ({ reason, count, examples }) =>
    h(
      "details",
      h("summary.text", h("b", counted(count, "episode")), `: ${leftOutWords(reason)}`),
      examples.map((id) => h("p", episodeLink(id))),
      count > examples.length && h("p.small", `and ${whole(count - examples.length)} more, in the catalog's set_episodes`),
    );
  const pairs = set.near_duplicates;
  return [
    h(".thirds", Object.entries(set.shares).map(([title, rows]) => card(`Time by ${title}`, timeBars(rows)))),
    card(
      "Each joint's range by dataset",
      h("p.small", "The middle 90% of the training share's values, after any conversion. A bar far from the others, or far shorter, suggests other units or another zero."),
      set.ranges.length ? ["state", "action"].map((signal) => ranges(signal, set.ranges.filter((joint) => joint.signal === signal))) : h("p.soft", "Build the set again to see them."),
    ),
    h(
      ".pair",
      card("Which camera became which", table(["Dataset", ...set.cameras], set.recorded_cameras)),
      card("Left out, and why", set.left_out.length ? set.left_out.map(leftOut) : h("p.soft", "No episode was left out.")),
    ),
    card(
      "Near-duplicates",
      pairs.length ? pairs.map((copies) => pair(copies, set.recorded_cameras)) : h("p.soft", "No episode of this set copies another."),
      pairs[0]?.pairs > pairs.length && h("p.small", `The first ${pairs.length} of ${whole(pairs[0].pairs)}. The catalog's near_duplicates has them all.`),
    ),
  ];
}

function timeBars(rows) {
  const rest = rows.slice(MOST_BARS);
  const bar = ({ name, seconds, episodes }) => ({ name, value: seconds, text: duration(seconds), hint: counted(episodes, "episode") });
  const restTime = duration(sum(rest.map(({ seconds }) => seconds)));
  return [bars(rows.slice(0, MOST_BARS).map(bar)), rest.length > 0 && h("p.small", `and ${whole(rest.length)} more, with ${restTime}`)];
}

function ranges(signal, joints) {
  const figure = ({ name, datasets }) => {
    const [least, most] = [Math.min(...datasets.map(([, low]) => low)), Math.max(...datasets.map(([, , high]) => high))];
    const span = most - least || 1;
    const isDense = datasets.length > MOST_NAMED_RANGES;
    const row = ([dataset, low, high]) => {
      const title = `${dataset}: ${number(low)} to ${number(high)}`;
      const bar = h(".bar", { style: { "margin-left": percent(0.99 * (low - least) / span), width: percent(0.99 * (high - low) / span) } });
      return [!isDense && h("span.small.clipped.tail", { title }, h("bdi", dataset)), h(".lane", { title }, bar)];
    };
    const caption = h("figcaption", h("b.clipped", name), `${number(least)} to ${number(most)}`);
    return h("figure", caption, h(isDense ? ".lanes.dense" : ".lanes", datasets.map(row)));
  };
  return joints.length > 0 && h("div", h("h4", signal), h(".plots.ranges", joints.map(figure)));
}

function pair({ episode_id, content_hash, original_id, share, dataset, original_dataset }, cameras) {
  const side = (id, its, ...rest) => {
    const names = cameras.find(([other]) => other === its)?.slice(1) ?? [];
    const film = (name) => h(".film", MOMENTS.map((at) => thumbnail(id, { share: at, name })));
    return h(".stack.tight", names.slice(0, MOST_FILMS).map(film), h(".row", episodeLink(id), rest));
  };
  const remove = button("Exclude…", () => exclude(new Map([[episode_id, { content_hash }]])), "", { className: "decides" });
  return h(".pair.copies", side(original_id, original_dataset), side(episode_id, dataset, h("span.small", `${whole(100 * share)}% of its motion is the same`), remove));
}
