// What has become stale, and the build that mends it.
import { events, go, notify, post } from "./api.js";
import { saved } from "./decide.js";
import { address, button, card, fill, h, link, table, whole } from "./dom.js";
import { place } from "./places.js";
import { followBuild, notFresh, reason, stateTag } from "./staleness.js";

const MOST_ROWS = 50;
const STOPPED = [130, -15];

// From another view. With the name of a `set`, it builds only that one and what it needs.
export async function startBuild(set) {
  await saved();
  const { was_running } = await post("build", { set });
  if (was_running) notify("warning", "A build was running already, and may not have your latest change. Build again once it is done.");
  go("/build");
}

export async function build({ main, signal }) {
  const [due, run] = [h(".stack", h("p.soft", "Looking at the outputs…")), h(".stack")];
  const start = button("Build now", async () => (start.disabled = true, await saved(), await post("build"), followBuild()), "", { className: "primary decides" });
  const stop = button("Stop", () => post("stop"), "", { className: "decides", hidden: true });
  fill(main, h(".narrow.stack", h(".row", h("h2", "Build"), h(".row.end", stop, start)), run, card("What is not up to date", due)));

  async function showDue() {
    await saved();
    const rows = await notFresh().catch((failure) => void fill(due, h("p.problem.text.lines", failure.message)));
    if (!rows) return;
    const isFailed = ({ state }) => state === "failed";
    fill(
      due,
      rows.length ? rows.toSorted((a, b) => isFailed(b) - isFailed(a)).slice(0, MOST_ROWS).map(notFreshRow) : h("p.soft", "Every output is up to date."),
      rows.length > MOST_ROWS && h("p.small", `and ${whole(rows.length - MOST_ROWS)} more; \`robo-assets status\` lists them all.`),
      rows.some(({ state }) => state === "held") && h("p.small", "A held output would shrink or be renumbered, so sensors leave it to you. Building it changes the files under any trainer that reads them."),
    );
  }

  function showProgress({ detail: progress }) {
    const isRunning = progress?.exit_status === null;
    [start.disabled, stop.hidden] = [isRunning, !isRunning];
    if (progress) fill(run, report(progress));
  }

  events.addEventListener("progress", showProgress, { signal });
  events.addEventListener("changed", showDue, { signal });
  showDue();
  followBuild();
}

function notFreshRow(row) {
  const isSet = row.asset === "training_set";
  const name = h("b.text", row.title);
  const mend = isSet && row.state === "failed" && h("a.button.decides", { href: address("/set/edit", { name: row.partition.split(":").at(-1) }) }, "Mend it");
  return h("div", h(".row", stateTag(row.state), isSet ? link("/set", { name: row.partition }, name) : name, mend), reason(row));
}

function report({ exit_status, units, lines, changes }) {
  const titles = { null: "Building…", 0: "The build is done" };
  const isStopped = STOPPED.includes(exit_status);
  const title = isStopped ? "The build was stopped" : (titles[exit_status] ?? "Not everything could be built");
  const isFailed = Boolean(exit_status) && !isStopped;
  const bar = ([name, done, planned]) => [h("span.name", name), h("progress", { max: planned, value: done }), h("span.small", `${whole(done)} of ${whole(planned)}`)];
  const change = (before, after) => (before === null || before === after ? after && whole(after) : [h("span.soft", `${whole(before)} → `), h("b", whole(after ?? 0))]);
  const row = (built) => [
    link("/", { output: `${built.asset}/${built.partition_key}` }, h("span.text", built.title)),
    built.places.length ? built.places.map(({ path }) => h("p", h("code", path))) : h("code", built.folder),
    h("span.counted", { title: "Episodes" }, change(built.episodes_before, built.episodes)),
    h("span.counted", { title: "Frames" }, change(built.frames_before, built.frames)),
  ];
  const exports = changes.filter(({ asset, places }) => places.length && asset !== "training_set");
  // An episode that a build leaves out, or a warning of a set, makes no output stale.
  const cautions = lines.filter((line) => /^(warning|error): /.test(line)).length;
  return [
    card(
      title,
      exit_status === null && h(".bars", units.filter(([, , planned]) => planned).map(bar)),
      isFailed && h("p", "What failed is listed below, and the log has all that the build said."),
      exit_status === 0 && !changes.length && h("p.soft", "No set or dataset had to be built."),
      changes.length > 0 && h(".stacking", table(["Output", "Folder", "Episodes", "Frames"], changes.map(row))),
      exit_status !== null && lines.length > 0 && h("details.small", h("summary", "The build's log", cautions > 0 && `, with ${cautions === 1 ? "one warning or error" : `${whole(cautions)} warnings or errors`}`), h("pre", lines.join("\n"))),
    ),
    exports.length > 0 && card("Load them", exports.map(({ title, places }) => h(".stack.tight", h("b.text", title), places.map(place)))),
  ];
}
