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
  const path = h("input", { value: query.get("path") ?? "", placeholder: "An output's file: type a part of its name", ariaLabel: "File", required: true, oninput: suggest });
  path.setAttribute("list", suggestions.id);
  const frame = h("input.short", { type: "number", min: 0, value: query.get("frame") ?? "", placeholder: "Frame", ariaLabel: "Frame" });
  const onsubmit = (event) => (event.preventDefault(), go(address("/trace", { path: path.value, frame: frame.value || null })));
  const result = h(".stack", state("Where did a frame come from?", "Choose a file of an export, a set or a snapshot, and a frame in it, counted from 0."));
  fill(main, h(".narrow.stack", h("h2", "Trace"), h("form.search", { onsubmit }, path, frame, h("button.primary", "Trace"), suggestions), result));
  suggest();
  if (!query.has("path")) return;

  const origin = ({ stream, episode_id, source_path, source_frame, step }) => [
    stream,
    h("code", source_path),
    source_frame,
    step === null ? [episodeLink(episode_id), h("p.small", "It has changed since, or is gone.")] : link("/episode", { id: episode_id, step }, h("code", episode_id), `, step ${step}`),
  ];
  fill(result, state("Loading…"));
  try {
    const { origins, chain, doubt } = await get("trace", query, signal);
    fill(
      result,
      doubt && h("p.problem.text", doubt),
      origins.length > 0 && card(`Frame ${query.get("frame")}`, table(["Stream", "Raw file", "Its frame or row", "Watch it"], origins.map(origin))),
      card("How the file was made", h("pre", chain.join("\n"))),
    );
  } catch (failure) {
    fill(result, state("This cannot be traced", failure.message));
  }
}
