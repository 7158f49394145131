// From a frame of an output back to the raw one.
import { get, go } from "./api.js";
import { address, card, episodeLink, fill, h, link, state, table } from "./dom.js";

export async function trace({ main, query, signal }) {
  const suggestions = h("datalist", { id: "outputs" });
  async function suggest() {
    const typed = path.value;
    const paths = await get("outputs", { path: typed }, signal);
    if (typed === path.value) fill(suggestions, paths.map((value) => h("option", { value })));
  }
  const path = h("input", { value: query.get("path") ?? "", placeholder: "An output's file or folder: type a part of its name", ariaLabel: "File", required: true, oninput: suggest });
  path.setAttribute("list", suggestions.id);
  const count = (name, value) => h("input.short", { type: "number", min: 0, value: value ?? "", placeholder: name, ariaLabel: name });
  const episode = count("Episode", query.get("episode"));
  const frame = count("Frame", query.get("frame_index") ?? query.get("frame"));
  const title = episode.value ? `Episode ${episode.value}, frame ${frame.value || 0}` : `Frame ${frame.value}`;
  const onsubmit = (event) => (event.preventDefault(), go(address("/trace", { path: path.value, episode: episode.value || null, frame: frame.value || null })));
  const result = h(".stack", state("Where did a frame come from?", "Choose the folder of an export or a set, an episode_index and a frame_index. Or choose any output's file, and a frame of that file, counted from 0."));
  fill(main, h(".narrow.stack", h("h2", "Trace"), h("form.search", { onsubmit }, path, episode, frame, h("button.primary", "Trace"), suggestions), result));
  suggest();
  if (!query.has("path")) return;

  const origin = ({ stream, episode_id, source_path, source_frame, source_topic, stamp_ns, step }) => [
    stream,
    h("code", source_path),
    source_topic ? [`Message ${source_frame} of `, h("code", source_topic), stamp_ns && h("p.small", `Stamp ${stamp_ns} ns`)] : source_frame,
    step === null ? [episodeLink(episode_id), h("p.small", "It has changed since, or is gone.")] : link("/episode", { id: episode_id, step }, h("code", episode_id), `, step ${step}`),
  ];
  fill(result, state("Loading…"));
  try {
    const { origins, chain, doubt } = await get("trace", query, signal);
    fill(
      result,
      doubt && h("p.problem.text", doubt),
      origins.length > 0 && card(title, table(["Stream", "Raw file", "Its frame or row", "Watch it"], origins.map(origin))),
      card("How the file was made", h("pre", chain.join("\n"))),
    );
  } catch (failure) {
    fill(result, state("This cannot be traced", failure.message));
  }
}
