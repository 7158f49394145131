// What has become stale, and the build that mends it.
import { events, get, post } from "./api.js";
import { saved } from "./decide.js";
import { button, card, counted, fill, h, link, table, tag, whole } from "./dom.js";

const POLL_MS = 400;
const QUIET_MS = 1500; // a look at the outputs takes a core, which pictures need too
const MOST_ROWS = 50;
const TONES = { failed: "error", orphaned: "info" };
const STOPPED = [130, -15];

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function showStaleness(text, isDue) {
  const control = document.getElementById("stale");
  control.textContent = text;
  control.classList.toggle("primary", isDue);
}

async function look() {
  const rows = await get("status");
  const failed = rows.filter((row) => row.state === "failed").length;
  const due = rows.filter((row) => !(row.state in TONES)).length;
  if (due) showStaleness(`Build · ${whole(due)} stale`, true);
  else showStaleness(failed ? `${counted(failed, "output")} failed` : "Up to date", false);
  return rows;
}

export function followStaleness() {
  let timer;
  let looking = Promise.resolve();
  function soon(ms) {
    clearTimeout(timer);
    const once = () => look().catch(() => showStaleness("Outputs: see why", false));
    timer = setTimeout(() => looking.then(() => timer === own && (looking = once())), ms);
    const own = timer;
  }
  events.addEventListener("changed", () => (showStaleness("Checking outputs…", false), soon(QUIET_MS)));
  addEventListener("focus", () => soon(0));
  soon(0);
}

export async function build({ main, signal }) {
  const [due, run] = [h(".stack", h("p.soft", "Looking at the outputs…")), h(".stack")];
  const start = button("Build now", async () => (start.disabled = true, await saved(), await post("build"), follow()), "", { className: "primary decides" });
  const stop = button("Stop", () => post("stop"), "", { className: "decides", hidden: true });
  fill(main, h(".narrow.stack", h(".row", h("h2", "Build"), h(".row.end", stop, start)), run, card("What is not up to date", due)));

  async function showDue() {
    await saved();
    const rows = await look().catch((failure) => void fill(due, h("p.problem.text.lines", failure.message)));
    if (!rows) return;
    const row = ({ asset, partition, state, why }) => [tag(TONES[state] ?? "warning", state), asset, h("span.text", partition), h("span.text", why)];
    fill(
      due,
      rows.length ? table(["State", "Asset", "Partition", "Why"], rows.slice(0, MOST_ROWS).map(row)) : h("p.soft", "Every output is up to date."),
      rows.length > MOST_ROWS && h("p.small", `and ${whole(rows.length - MOST_ROWS)} more; \`robo-assets status\` lists them all.`),
      rows.some(({ state }) => state === "held") && h("p.small", "A held output would shrink or be renumbered, so sensors leave it to you. Building it changes the files under any trainer that reads them."),
    );
  }

  async function follow() {
    for (let wasRunning = false; ; wasRunning = true) {
      const progress = await get("progress", {}, signal);
      const isRunning = progress?.exit_status === null;
      [start.disabled, stop.hidden] = [isRunning, !isRunning];
      if (progress) fill(run, report(progress));
      if (!isRunning) return wasRunning && events.dispatchEvent(new Event("changed"));
      showStaleness("Building…", false);
      await pause(POLL_MS);
    }
  }

  events.addEventListener("changed", showDue, { signal });
  showDue();
  follow();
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
