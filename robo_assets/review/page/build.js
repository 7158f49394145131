// What has become stale, and the build that mends it.
import { events, post } from "./api.js";
import { saved } from "./decide.js";
import { button, card, counted, fill, h, link, table, whole } from "./dom.js";
import { followBuild, notFresh, stateTag } from "./staleness.js";

const MOST_ROWS = 50;
const STOPPED = [130, -15];

export async function build({ main, signal }) {
  const [due, run] = [h(".stack", h("p.soft", "Looking at the outputs…")), h(".stack")];
  const start = button("Build now", async () => (start.disabled = true, await saved(), await post("build"), followBuild()), "", { className: "primary decides" });
  const stop = button("Stop", () => post("stop"), "", { className: "decides", hidden: true });
  fill(main, h(".narrow.stack", h(".row", h("h2", "Build"), h(".row.end", stop, start)), run, card("What is not up to date", due)));

  async function showDue() {
    await saved();
    const rows = await notFresh().catch((failure) => void fill(due, h("p.problem.text.lines", failure.message)));
    if (!rows) return;
    const row = ({ asset, partition, state, why }) => h("div", h(".row", stateTag(state), h("b.text", `${asset}/${partition}`)), h("p.small.text", why));
    fill(
      due,
      rows.length ? rows.slice(0, MOST_ROWS).map(row) : h("p.soft", "Every output is up to date."),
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

function report({ exit_status, units, lines, changes }) {
  const titles = { null: "Building…", 0: "The build is done" };
  const title = STOPPED.includes(exit_status) ? "The build was stopped" : (titles[exit_status] ?? "Not everything could be built");
  const bar = ([asset, [done, planned]]) => [h("span.name", asset), h("progress", { max: planned, value: done }), h("span.small", `${whole(done)} of ${counted(planned, "unit")}`)];
  const change = (before, after) => (before === null || before === after ? after && whole(after) : [h("span.soft", `${whole(before)} → `), h("b", whole(after ?? 0))]);
  const name = ({ asset, partition_key }) => `${asset}/${partition_key}`;
  const row = (built) => [
    link("/", { output: name(built) }, h("span.text", name(built))),
    h("code", built.folder),
    change(built.episodes_before, built.episodes),
    change(built.frames_before, built.frames),
  ];
  return card(
    title,
    exit_status === null && h(".bars", Object.entries(units).filter(([, [, planned]]) => planned).map(bar)),
    changes.length > 0 && table(["Output", "Folder", "Episodes", "Frames"], changes.map(row)),
    lines.length > 0 && h("pre", lines.join("\n")),
  );
}
