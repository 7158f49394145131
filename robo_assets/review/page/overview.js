// A home at a glance: its totals, and a card for each source.
import { bars, histogram, tiles } from "./charts.js";
import { counted, episodeLink, h, link, size, state, sum, tag, whole } from "./dom.js";
import { films, traces } from "./previews.js";

const COVERS = 4;

export function overview({ sources, outputs, findings }) {
  if (!sources.length) return state("No episode has been read yet", "Put recordings in this home's raw/ folder, and run ", h("code", "robo-assets build"), ".");
  const count = (status) => sum(sources.map(({ statuses }) => statuses[status] ?? 0));
  const unusable = ["broken", "quarantined", "excluded"].filter(count).map((status) => `${whole(count(status))} ${status}`);
  const others = [count("changed") && `of them ${whole(count("changed"))} changed since`, unusable.length && `besides ${unusable.join(", ")}`];
  return [
    h("p.soft", "Each kind of recording as it was last built, and its path from raw to output."),
    tiles(
      ["Usable episodes", whole(count("ok") + count("changed")), others.filter(Boolean).join("; ")],
      ["Frames", whole(sum(sources.map(({ frames }) => frames))), `in ${counted(sum(sources.map(({ tasks }) => tasks)), "task")}`],
      ["Outputs", size(outputs.bytes), `in ${counted(outputs.files, "file")}`],
      ["Findings", whole(sum(Object.values(findings))), `of them ${counted(findings.error ?? 0, "error")}, ${counted(findings.warning ?? 0, "warning")}`],
    ),
    sources.map(sourceCard),
  ];
}

function sourceCard({ source, statuses, frames, tasks, largest_tasks, histograms, flows, close_ups }) {
  const statusTags = Object.entries(statuses).map(([status, count]) => link("/", { source, status }, tag(status, `${whole(count)} ${status}`)));
  const taskBars = bars(largest_tasks.map((task) => ({ name: task.name, value: task.frames, text: `${whole(task.frames)} in ${counted(task.episodes, "episode")}` })));
  const barsTitle = h("h4", "Frames by task", tasks > largest_tasks.length && `: the largest ${largest_tasks.length}`);
  const place = ({ name, folder, files, bytes }) => h("div", h("b", name), h("span.small", ` ${counted(files, "file")}, ${size(bytes)}`), h("p", h("code.soft", folder)));
  return h(
    "section.card.stack",
    { id: `source-${source}` },
    h(".heading", h("h3", link("/", { source }, source)), h("span.soft", `${counted(frames, "frame")} in ${counted(tasks, "task")}`), h(".row.end", statusTags)),
    tasks > 0 && h(".pair", h(".stack", covers(close_ups, source), h(".stack.tight", barsTitle, taskBars)), h(".charts", histograms.map(histogram))),
    flows.map(({ variant, stages }) => h(".stack.tight", h("h4", "From raw to output", variant && `, variant ${variant}`), flow(stages.map((places) => places.map(place))))),
    close_ups.length > 0 && h("details", h("summary.small", "Up close: episodes of median length from the largest tasks"), close_ups.map(closeUp)),
  );
}

// A picture from each camera of the close-ups in turn. First frames are alike, so it starts at the second.
function covers(closeUps, source) {
  const all = closeUps.flatMap(({ preview }) => preview.films);
  const cover = (_, turn) => {
    const { thumbnails } = all[turn % all.length];
    const { uri } = thumbnails[(1 + Math.floor(turn / all.length)) % thumbnails.length];
    return h(".thumbnail", h("img", { src: uri, alt: `A frame from ${source}` }));
  };
  return all.length > 0 && h(".film", Array.from({ length: COVERS }, cover));
}

function closeUp({ episode_id, task, path, frames, preview, more_cameras, outputs, more_outputs }) {
  const holders = outputs.length ? outputs.map((output) => h("p", h("code", output))) : h("p.small", "No output holds it.");
  return h(
    ".example.close-up.stack",
    h(".heading", h("b.text", task), episodeLink(episode_id), h("span.end.small", counted(frames, "frame"), more_cameras > 0 && `, and ${counted(more_cameras, "more camera")}`)),
    h(".pair", films(preview), traces(preview)),
    flow([h("code", path), [holders, more_outputs > 0 && h("p.small", `and ${whole(more_outputs)} more`)]]),
  );
}

const flow = (stages) => h("ol.flow", stages.map((stage) => h("li", stage)));
