// One episode: watching it, deciding on it, and going on to the next.
import { events, get, go, notify } from "./api.js";
import { changed } from "./browse.js";
import { decide, dialog, exclude, include, isSaving, label, mayDecide, reword, saved, setLabel } from "./decide.js";
import { address, button, fill, h, key, link, percent, table, whole } from "./dom.js";
import { facts } from "./facts.js";
import { Frames } from "./frames.js";
import { Player } from "./player.js";
import { plots } from "./plots.js";
import { queued } from "./queue.js";
import { timeline } from "./timeline.js";

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];
const HELP = [
  ["Space", "Play or pause"],
  ["← →", "One step; ten with Shift"],
  ["− +", "Slower, faster"],
  ["Enter, N", "Next episode"],
  ["P", "Previous episode"],
  ["[ ]", "Keep from this step, or up to it"],
  ["T", "Trim the idle start and end"],
  ["W", "Keep the whole episode"],
  ["X, I", "Exclude or include, and go on"],
  ["S, F", "Label a success or a failure, and go on"],
  ["R, L", "Reword or label, and go on"],
  ["U", "Undo"],
  ["Esc", "Back to the list"],
];

let upcoming = {};

export async function watch(view) {
  const { main, query, signal } = view;
  const id = query.get("id") ?? "";
  const filter = changed(query, { id: null, step: null });
  const [ids, opening] = [queued(filter), upcoming.id === id ? upcoming.frames : Frames.open(id)];
  upcoming = {};
  const frames = await opening;
  signal.throwIfAborted();
  const { recording } = frames;
  const { num_steps } = recording;
  const player = new Player(frames, signal);

  // The pictures say which recording is meant. Until the side panel is there, no decision has been seen.
  const { content_hash } = recording;
  let seen = { content_hash };
  const chosen = () => new Map([[id, seen]]);
  let episode; // as the catalog has it
  let loads = 0;
  let keep = [0, num_steps];
  const [heading, panel, kept, place] = [h(".title"), h(".stack", h("p.soft", "Loading…")), h("span", { id: "kept" }), h("span.soft")];

  function showKeep(range) {
    keep = range;
    page.style.setProperty("--from", percent(range[0] / num_steps));
    page.style.setProperty("--to", percent(Math.min(1, range[1] / num_steps)));
    const isWhole = range[0] === 0 && range[1] === num_steps;
    fill(kept, isWhole ? h("span.small.decides", "Drag a handle to trim") : h("b", `Keeps ${range[0]}:${range[1]}, ${whole(range[1] - range[0])} steps`));
  }

  function trim(range) {
    if (!mayDecide()) return;
    const [start, stop] = [range[0] ?? seen.keep_from ?? 0, range[1] ?? seen.keep_to ?? num_steps];
    if (stop <= start) return notify("ok", "That would keep no step. Move the other end first.");
    showKeep([start, stop]);
    const end = stop === num_steps ? null : stop;
    const done = start === 0 && end === null ? "Kept whole" : `Trimmed to ${start}:${stop}`;
    decide(done, chosen(), { kind: "edit", keep: [start, end] }, (shown) => Object.assign(shown, { keep_from: start, keep_to: end }));
  }

  const startHere = async () => trim([await player.onScreen(), null]);
  const endHere = async () => trim([null, (await player.onScreen()) + 1]);
  const seek = (step) => (player.seek(step), screen.scrollIntoView({ block: "nearest" }));

  function trimIdle() {
    const { motion } = recording;
    if (motion && (motion[0] > 0 || motion[1] < num_steps)) trim(motion);
    else notify("ok", motion ? "It has no idle start or end." : "No motion was found, so nothing was trimmed.");
  }

  async function load() {
    const number = ++loads;
    await saved();
    const latest = await get("episode", { id }, signal);
    if (number < loads || isSaving()) return; // it is out of date already, and another load follows
    episode = latest;
    seen = { ...latest.seen, content_hash };
    if (!line.isDragged()) showKeep([seen.keep_from ?? 0, seen.keep_to ?? num_steps]);
    line.showFindings(episode.findings);
    fill(heading, h("h3.clipped", { title: episode.task }, episode.task || "No task"), h("code.soft", id));
    fill(panel, decisions(), facts(episode, recording, { seek, unlabel: (name) => setLabel(chosen(), `${name}=`) }));
  }

  const act = {
    x: (_, typed) => exclude(chosen(), typed),
    i: () => include(chosen()),
    r: (_, typed) => reword(chosen(), typed, seen.wording ?? episode?.task ?? ""),
    l: (_, typed) => label(chosen(), typed),
    s: () => setLabel(chosen(), "success=true"),
    f: () => setLabel(chosen(), "success=false"),
  };

  function decisions() {
    return h(
      ".decisions.decides",
      button("Trim idle ends", trimIdle, "T", { disabled: !recording.motion }),
      button("Keep whole", () => trim([0, num_steps]), "W", { disabled: keep[0] === 0 && keep[1] === num_steps }),
      button("Start here", startHere, "[", { disabled: !num_steps }),
      button("End here", endHere, "]", { disabled: !num_steps }),
      button("Success", act.s, "S"),
      button("Failure", act.f, "F"),
      button("Reword…", act.r, "R"),
      button("Label…", act.l, "L"),
      episode.status === "excluded" ? button("Include", act.i, "I") : button("Exclude…", act.x, "X", { className: "danger" }),
      button("All keys", help, "?"),
    );
  }

  function move(by) {
    if (signal.aborted) return;
    view.loading(async () => {
      const all = await ids;
      const next = all.includes(id) && all[all.indexOf(id) + by];
      if (signal.aborted) return;
      if (next) go(address("/episode", changed(filter, { id: next })));
      else notify("ok", `This is the ${by > 0 ? "last" : "first"} episode of the list.`);
    });
  }

  function setSpeed(value) {
    sessionStorage.speed = speed.value = player.speed = value;
  }

  const speed = h("select", { ariaLabel: "Speed", onchange: () => (setSpeed(Number(speed.value)), speed.blur()) }, SPEEDS.map((value) => h("option", { value }, `${value}×`)));
  const changeSpeed = (by) => () => setSpeed(SPEEDS[SPEEDS.indexOf(player.speed) + by] ?? player.speed);
  const play = button("Play", () => player.toggle(), "", { className: "primary play" });
  const step = (by) => (event) => player.seek(player.step + by * (event.shiftKey ? 10 : 1));
  const counter = h("span", { id: "step" });
  const line = timeline(recording, player, () => keep, { onpreview: showKeep, ontrim: trim });
  const charts = plots(recording, player, signal);
  const transport = h(
    ".row.transport",
    play,
    button("‹", step(-1), "", { title: "One step back (←)", ariaLabel: "One step back" }),
    button("›", step(1), "", { title: "One step on (→)", ariaLabel: "One step on" }),
    speed,
    counter,
    h(".row.end", kept),
  );
  const screen = recording.cameras.length ? player.element : h("p.soft", "This episode has no pictures.");
  const page = h(
    ".watch",
    h(".row.top", link("/", filter, "← Episodes"), fill(heading, h("h3", "…"), h("code.soft", id)), h(".row.end", place, button("Previous", () => move(-1), "P"), button("Next", () => move(1), "N"))),
    h(".stage", screen, num_steps > 0 && [line.element, transport]),
    h("aside", panel),
    charts.element,
  );

  let linking;
  player.onshow = (shown) => {
    page.style.setProperty("--at", percent((shown + 0.5) / num_steps));
    const time = recording.fps && h("span.soft", ` · ${(shown / recording.fps).toFixed(2)} s`);
    fill(counter, "Step ", h("b", String(shown)), h("span.soft", ` of ${num_steps}`), time);
    play.textContent = player.isPlaying ? "Pause" : "Play";
    charts.show(shown);
  };
  player.onpause = () => {
    play.textContent = "Play";
    clearTimeout(linking); // browsers limit how often an address may change
    const url = address("/episode", changed(query, { step: player.step }));
    linking = setTimeout(() => signal.aborted || history.replaceState(null, "", url), 200);
  };
  setSpeed(Number(sessionStorage.speed ?? 1));
  showKeep(keep);
  fill(main, page);
  if (query.has("step")) player.seek(Math.floor(Number(query.get("step"))) || 0);
  else player.toggle();
  player.run();

  load().catch((failure) => fill(panel, h("p.problem.text", failure.message)));
  events.addEventListener("changed", load, { signal });
  ids.then((all) => {
    const at = all.indexOf(id);
    if (at < 0 || signal.aborted) return;
    place.textContent = `${whole(at + 1)} of ${whole(all.length)}`;
    if (all[at + 1]) (upcoming = { id: all[at + 1], frames: Frames.open(all[at + 1]) }).frames.catch(() => {});
  });

  const thenNext = (name) => async (...given) => (await act[name](...given)) && move(1);
  view.keys = {
    ...Object.fromEntries(Object.keys(act).map((name) => [name, thenNext(name)])),
    " ": () => player.toggle(),
    ArrowLeft: step(-1),
    ArrowRight: step(1),
    Home: () => player.seek(0),
    End: () => player.seek(num_steps),
    "-": changeSpeed(-1),
    "+": changeSpeed(1),
    "=": changeSpeed(1),
    Enter: () => move(1),
    n: () => move(1),
    p: () => move(-1),
    "[": startHere,
    "]": endHere,
    t: trimIdle,
    w: () => trim([0, num_steps]),
    "?": help,
    Escape: () => go(address("/", filter)),
  };
}

const help = () => dialog("Keys", table(["Key", "Does"], HELP.map(([keys, text]) => [key(keys), text])));
