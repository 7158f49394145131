// Some frames of an episode, and its actions, as summaries/previews.py gives them.
import { line } from "./charts.js";
import { h, whole } from "./dom.js";

export function films({ films, notes }) {
  const frame = ({ position, uri }) => h("figure", h("img", { src: uri, alt: `Frame ${position}` }), h("figcaption", `frame ${whole(position)}`));
  const film = ({ camera, thumbnails }) => [h("b.small.text", camera || "Pictures"), h(".film", thumbnails.map(frame))];
  return films.length + notes.length > 0 && h(".stack.tight", films.map(film), notes.map((note) => h("p.small.text", `Not shown. ${note}`)));
}

export function traces({ traces, dimensions }) {
  const title = h("h4", "Actions over time", traces.length < dimensions && `: ${traces.length} of ${dimensions} dimensions`);
  return traces.length > 0 && h(".stack.tight", title, h(".plots.traces", traces.map(line)));
}
