// From a frame of an output back to the raw one.
import { get, go } from "./api.js";
import { address, card, counted, episodeLink, fill, h, link, size, state, table, tag, whole } from "./dom.js";

export async function trace({ main, query, signal }) {
  const suggestions = h("datalist", { id: "outputs" });
  async function suggest() {
    const typed = path.value;
    const paths = await get("outputs", { path: typed }, signal);
    if (typed === path.value) fill(suggestions, paths.map((value) => h("option", { value })));
  }
  const path = h("input", { value: query.get("path") ?? "", placeholder: "Type a part of its name", required: true, oninput: suggest });
  path.setAttribute("list", suggestions.id);
  const count = (value) => h("input", { type: "number", min: 0, value: value ?? "" });
  const field = (name, input) => h(`label.field${input.type === "number" ? ".short" : ""}`, name, input);
  const episode = count(query.get("episode"));
  const frame = count(query.get("frame_index") ?? query.get("frame"));
  const title = episode.value ? `Episode ${episode.value}, frame ${frame.value || 0}` : `Frame ${frame.value}`;
  const onsubmit = (event) => (event.preventDefault(), go(address("/trace", { path: path.value, episode: episode.value || null, frame: frame.value || null })));
  const result = h(".stack", state("Where did a frame come from?", "Choose the folder of an export or a set, an episode_index and a frame_index. Or choose any output's file, and a frame of that file, counted from 0."));
  fill(main, h(".narrow.stack", h("h2", "Trace"), h("form.search.tracing", { onsubmit }, field("File or folder of an output", path), field("Episode", episode), field("Frame", frame), h("button.primary", "Trace"), suggestions), result));
  suggest();
  if (!query.has("path")) return;

  const origin = ({ stream, episode_id, source_path, source_frame, source_topic, stamp_ns, step }) => [
    stream,
    h("code", source_path),
    source_topic ? [`Message ${source_frame} of `, h("code", source_topic), stamp_ns && h("p.small", `Stamp ${stamp_ns} ns`)] : h("span.counted", { title: "Frame or row" }, source_frame),
    step === null ? [episodeLink(episode_id), h("p.small", "It has changed since, or is gone.")] : link("/episode", { id: episode_id, step }, h("code", episode_id), `, step ${step}`),
  ];
  fill(result, state("Loading…"));
  try {
    const { origins, file, builds, episodes, chain, doubt } = await get("trace", query, signal);
    fill(
      result,
      doubt && h("p.problem.text", doubt),
      origins.length > 0 && card(title, h(".pair", origins.filter(({ output }) => output).map(pictures)), h(".stacking", table(["Stream", "Raw file", "Its frame or row", "Watch it"], origins.map(origin)))),
      card(
        "How the file was made",
        h("p.text", h("code", file.path), h("span.small", ` ${size(file.bytes)}`), file.built_as !== file.path && [", a copy of ", h("code", file.built_as)]),
        h("ol.flow.made", h("li", "Raw recordings"), builds.map(step)),
        h("details.small", h("summary", "Settings, versions and hashes"), h("pre", chain.join("\n"))),
      ),
      episodes.length > 0 && card(`It is made of ${counted(episodes[0].total, "episode")}`, h(".stacking", table(["Episode", "Raw files"], episodes.map(source))), more(episodes[0].total - episodes.length)),
    );
  } catch (failure) {
    fill(result, state("This cannot be traced", failure.message));
  }
}

const more = (count) => count > 0 && h("p.small", `and ${whole(count)} more`);
const source = ({ episode_id, paths, files }) => [episodeLink(episode_id), [paths.map((path) => h("p", h("code", path))), more(files - paths.length)]];

function pictures({ stream, camera, step, output, raw }) {
  const figure = ({ picture, note }, ...caption) => h("figure", picture ? h("img", { src: picture, alt: "" }) : h(".blank.small.text", note), h("figcaption.text", caption));
  const unknown = { note: step === null ? "The recording has changed since, or is gone." : "It is not certain which of the recording's cameras this is." };
  return h(".traced", figure(output, "In the output: ", h("b", stream.replace("observation.images.", ""))), figure(raw ?? unknown, "As recorded", camera && [": ", h("b", camera), `, step ${step}`]));
}

function step({ asset, key, title, of, is_current, finished_ms }) {
  const name = asset === "training_set" && is_current ? link("/set", { name: key }, of) : of;
  const time = new Date(finished_ms).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  return h("li.text", h("b", title), h("p", name), h("p.small", time, !is_current && [" ", tag("warning", "since replaced")]));
}
