// The sets of a home, and what one of them holds.
import { events, get } from "./api.js";
import { bars, tiles } from "./charts.js";
import { exclude } from "./decide.js";
import { address, button, card, counted, duration, episodeLink, fill, h, link, number, percent, state, sum, table, tag, thumbnail, whole } from "./dom.js";
import { notFresh, stateTag } from "./staleness.js";

const MOST_BARS = 12;
const MOST_NAMED_RANGES = 12;
const MOST_FILMS = 2;
const MOMENTS = [0, 0.33, 0.67, 1];

export async function sets({ main, signal }) {
  const all = await get("sets", {}, signal);
  const advice = ["Filter the ", link("/", {}, "episodes"), ", and choose “Save as a set”."];
  const entry = ({ asset, name, episodes, frames }) =>
    h(
      "a.card.stack.tight",
      { href: address("/set", { asset, name }) },
      h("h3", name),
      h("span.soft", episodes ? `${counted(Number(episodes), "episode")}, ${counted(Number(frames), "frame")}` : "Not built: open it to see why"),
      h("code.small", asset),
    );
  fill(main, all.length ? h(".narrow.stack", h("h2", "Sets"), h(".cards.wide", all.map(entry)), h("p.small.decides", advice)) : state("There is no set yet", advice));
}

export async function oneSet({ main, query, signal }) {
  async function load() {
    const set = await get("set", query, signal);
    const findings = set.findings.map(({ severity, rule, count, messages }) =>
      h("details", { open: severity === "error" }, h("summary", tag(severity, rule), count > 1 && h("span.small", ` ${whole(count)}`)), messages.map((text) => h("p.text.lines", text))),
    );
    const unbuilt = state("This set has not been built", findings.length ? "Mend what is said above, and " : "", link("/build", {}, "Build"), " it to see what it holds.");
    const title = h(".heading", h("h2.text", set.name), h("code.soft", set.where), set.summary && h("span.end", link("/", { set: set.name }, "Browse its episodes")));
    const standing = h(".row.small", set.summary && "As it was last built.");
    notFresh().then((rows) => {
      const own = rows.find(({ asset, partition }) => asset === set.asset && partition === set.name);
      if (own && set.summary) standing.append(stateTag(own.state), h("span.text", own.why), link("/build", {}, "Build"));
    });
    fill(main, h(".narrow.stack", title, standing, set.summary && totals(set), findings.length > 0 && card("Needs a look", findings), set.summary ? contents(set) : unbuilt));
  }
  events.addEventListener("changed", load, { signal });
  await load();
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
      h("summary.text", h("b", counted(count, "episode")), `: ${reason}`),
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
