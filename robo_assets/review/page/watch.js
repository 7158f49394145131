// One episode: watching it, deciding on it, and going on to the next.
import { events, get, go, notify } from "./api.js";
import { decide, dialog, exclude, include, isSaving, label, mayDecide, reword, saved, setLabel } from "./decide.js";
import { address, button, changed, fill, h, key, link, percent, sum, table, tag, whole } from "./dom.js";
import { facts } from "./facts.js";
import { Frames } from "./frames.js";
import { mark, marked } from "./marks.js";
import { remembered } from "./memory.js";
import { Player } from "./player.js";
import { plots } from "./plots.js";
import { placeToReturnTo, queued, returningTo } from "./queue.js";
import { cutAt, endingAt, rangesText, startingAt, withEnd, within } from "./ranges.js";
import { askSubtask, subtaskAt } from "./subtasks.js";
import { timeline } from "./timeline.js";

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];
const HELP = [
  ["Space", "Play or pause"],
  ["← →", "One step; ten with Shift"],
  ["− +", "Slower, faster"],
  ["Enter", "Mark it as seen, and go on"],
  ["N, P", "Next or previous episode"],
  ["V", "Mark it as seen, or as not seen"],
  ["E", "Enlarge each camera in turn"],
  ["Z", "Zoom into the plots; out with Shift"],
  ["[ ]", "Keep from this step, or up to it"],
  ["C", "Cut the kept range in two before this step, or start a new one here"],
  ["M", "Mark a subtask up to this step, or change the one that is here"],
  ["T", "Trim the idle start and end"],
  ["W", "Keep the whole episode"],
  ["X, I", "Exclude or include, and go on"],
  ["S, F", "Label a success or a failure, and go on"],
  ["R, L", "Reword or label, and go on"],
  ["U", "Undo"],
  ["Esc", "Back to the list"],
];

const PAGE_SIZE = 60; // of the list

const playing = remembered("playing", { speed: 1, loops: true, onlyKept: true });
let upcoming = {};

export async function watch(view) {
  const { main, query, signal } = view;
  const id = query.get("id") ?? "";
  const filter = changed(query, { id: null, step: null, finding: null });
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
  let keep = [[0, num_steps]]; // the ranges on the screen
  let touched = []; // the handles that a finger has moved, and that wait for a button
  const seenRanges = () => (seen.ranges?.length ? seen.ranges : [[0, null]]).map(([start, stop]) => [start, stop ?? num_steps]);
  const isWhole = (ranges) => ranges.length === 1 && ranges[0][0] === 0 && ranges[0][1] === num_steps;
  const [heading, panel, kept, place] = [h(".title"), h(".stack", h("p.soft", "Loading…")), h(".row", { id: "kept" }), h("span.soft")];

  function showKeep(ranges) {
    keep = ranges;
    player.ranges = playing.get().onlyKept ? ranges : null;
    line.showRanges(ranges, page);
    const count = sum(ranges.map(([start, stop]) => stop - start));
    const words = `${touched.length ? "Would keep" : "Keeps"} ${rangesText(ranges)}, ${whole(count)} steps`;
    const cancel = () => ((touched = []), showKeep(seenRanges()));
    const buttons = touched.length > 0 && [button("Save the trim", () => saveHandles(touched), "", { className: "primary" }), button("Cancel", cancel)];
    fill(kept, isWhole(ranges) && !buttons ? h("span.small.decides", "Drag a handle to trim") : h("b", words), buttons);
  }

  // Whether nothing waits to be saved. If something does, it says so.
  function isSettled() {
    if (touched.length) notify("warning", "Save the trim or cancel it first.");
    return !touched.length;
  }

  // `ranges` are all that the episode is to keep.
  function trim(ranges, done = isWhole(ranges) ? "Kept whole" : `Trimmed to ${rangesText(ranges)}`) {
    if (!mayDecide() || !isSettled()) return;
    if (ranges.some(([start, stop]) => stop <= start)) {
      showKeep(seenRanges());
      return notify("ok", ranges.length > 1 ? "That would leave a range with no step. Remove that range first." : "That would keep no step. Move the other end first.");
    }
    showKeep(ranges);
    const ends = ranges.map(([start, stop]) => [start, stop === num_steps ? null : stop]);
    decide(done, chosen(), { kind: "edit", keep: ends }, (shown) => (shown.ranges = ends));
  }

  // A finger may have meant to scrub, so its trim waits for a button.
  function dropHandle(index, end, step, how) {
    const moves = [...touched, [index, end, step]];
    if (how === "mouse") return saveHandles(moves);
    if (how === "touch") touched = moves;
    showHandles();
  }

  // The episode may have loaded since a handle was taken, so only the ends that were moved change.
  // It gives null if the handles were of other ranges.
  function withMoves(moves) {
    const ranges = seenRanges();
    if (!moves.length || ranges.length === keep.length) return moves.reduce((moved, move) => withEnd(moved, ...move), ranges);
    touched = [];
    showKeep(ranges);
    notify("error", `This episode keeps ${rangesText(ranges)}, which the page had not shown, so nothing was saved.`);
    return null;
  }

  function showHandles() {
    const ranges = withMoves(touched);
    if (ranges) showKeep(ranges);
  }

  function saveHandles(moves) {
    const ranges = withMoves(moves);
    touched = [];
    if (ranges) trim(ranges);
  }

  function keepWhole() {
    const ranges = seenRanges();
    trim([[0, num_steps]], ranges.length > 1 ? `Kept whole, in place of ${rangesText(ranges)}` : undefined);
  }

  function removeRange(range) {
    const others = seenRanges().filter(([start]) => start !== range[0]);
    if (others.length) trim(others, `Removed the range ${rangesText([range])}`);
    else notify("ok", "That is the only range left. Exclude the episode to keep nothing of it.");
  }

  // It waits for no picture, or a later key could overtake it.
  const atStep = (act) => () => (player.meantStep === null ? notify("warning", "That step could not be shown, so nothing was saved.") : act(player.meantStep));
  const startHere = atStep((step) => trim(startingAt(seenRanges(), step)));
  const endHere = atStep((step) => trim(endingAt(seenRanges(), step + 1)));
  const cutHere = atStep((step) => {
    const ranges = seenRanges();
    if (ranges.some(([start]) => start === step)) notify("ok", "A range starts at this step already.");
    else trim(cutAt(ranges, step, num_steps));
  });

  async function editSubtask(subtask, typed) {
    await askSubtask(chosen(), subtask, num_steps, typed);
    line.showSubtasks(seen.subtasks ?? []);
  }

  // It waits for nothing, or the first letters of the text would run as shortcuts.
  function markHere(_, typed) {
    player.seek(player.step);
    if (num_steps) editSubtask(subtaskAt(seen.subtasks ?? [], seenRanges(), player.step), typed);
  }

  const seek = (step) => (player.seek(step), screen.scrollIntoView({ block: "nearest" }));

  function trimIdle() {
    const { motion } = recording;
    const ranges = seenRanges();
    if (motion && !isWhole([motion])) trim(ranges.length > 1 ? within(ranges, motion) : [motion]);
    else notify("ok", motion ? "It has no idle start or end." : "No motion was found, so nothing was trimmed.");
  }

  async function load() {
    const number = ++loads;
    await saved();
    const latest = await get("episode", { id }, signal);
    if (number < loads || isSaving()) return; // it is out of date already, and another load follows
    episode = latest;
    seen = { ...latest.seen, content_hash };
    if (!line.isDragged()) showHandles();
    line.showSubtasks(seen.subtasks ?? []);
    line.showFindings(episode.findings);
    fill(heading, h("h3.clipped", { title: episode.task }, episode.task || "No task"), h("code.soft", id));
    fill(panel, decisions(), rangeList(), facts(episode, recording, { seek, unlabel: (name) => setLabel(chosen(), `${name}=`) }));
  }

  const isReadOnly = () => document.body.classList.contains("read-only");
  const toggleSeen = () => mayDecide() && episode && mark(chosen(), !episode.is_seen).then(load);

  function goOnAsSeen() {
    if (!isSettled()) return;
    if (!isReadOnly()) mark(chosen(), true).then(() => signal.aborted || load());
    move(1);
  }

  function backToList(event) {
    event.preventDefault();
    if (!isSettled()) return;
    view.loading(async () => {
      await Promise.all([saved(), marked()]);
      const [queue, listed] = await Promise.all([ids, get("ids", filter, signal)]).catch(() => [[], []]);
      const at = placeToReturnTo(id, queue, listed);
      returningTo.id = listed[at];
      if (!signal.aborted) go(address("/", changed(filter, { page: at < PAGE_SIZE ? null : Math.floor(at / PAGE_SIZE) + 1 })));
    });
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
      button("Keep whole", keepWhole, "W", { disabled: isWhole(keep) }),
      button("Start here", startHere, "[", { disabled: !num_steps }),
      button("End here", endHere, "]", { disabled: !num_steps }),
      button("Cut here", cutHere, "C", { disabled: !num_steps }),
      button("Subtask…", markHere, "M", { disabled: !num_steps }),
      button("Success", act.s, "S"),
      button("Failure", act.f, "F"),
      button("Reword…", act.r, "R"),
      button("Label…", act.l, "L"),
      episode.status === "excluded" ? button("Include", act.i, "I") : button("Exclude…", act.x, "X", { className: "danger" }),
      button(episode.is_seen ? "Not seen" : "Seen", toggleSeen, "V"),
      button("All keys", help, "?", { className: "keys" }),
    );
  }

  function rangeList() {
    const ranges = seenRanges();
    const rangeTag = (range) => {
      const text = rangesText([range]);
      return tag("edited", [text, button("×", () => removeRange(range), "", { className: "decides", ariaLabel: `Remove the range ${text}` })]);
    };
    return ranges.length > 1 && h("section.stack.tight", h("h4", "Kept ranges, each an episode"), h(".row", ranges.map(rangeTag)));
  }

  function move(by) {
    if (signal.aborted || !isSettled()) return;
    view.loading(async () => {
      const all = await ids;
      const next = all.includes(id) && all[all.indexOf(id) + by];
      if (signal.aborted) return;
      if (next) go(address("/episode", changed(filter, { id: next })));
      else if (!all.includes(id)) notify("ok", "This episode is not in the list, so it has no neighbours.");
      else notify("ok", `This is the ${by > 0 ? "last" : "first"} episode of the list.`);
    });
  }

  function setSpeed(value) {
    speed.value = player.speed = value;
    playing.set({ ...playing.get(), speed: value });
  }

  // A switch of the player, which the tab remembers.
  function option(name, text, title) {
    const element = button(text, () => set(!playing.get()[name]), "", { title, ariaPressed: String(playing.get()[name]) });
    function set(isOn) {
      playing.set({ ...playing.get(), [name]: isOn });
      element.ariaPressed = String(isOn);
      player.loops = playing.get().loops;
      showKeep(keep);
    }
    return element;
  }

  const speed = h("select", { ariaLabel: "Speed", onchange: () => (setSpeed(Number(speed.value)), speed.blur()) }, SPEEDS.map((value) => h("option", { value }, `${value}×`)));
  const changeSpeed = (by) => () => setSpeed(SPEEDS[SPEEDS.indexOf(player.speed) + by] ?? player.speed);
  const play = button("Play", () => player.toggle(), "", { className: "primary play" });
  const step = (by) => (event) => player.seek(player.step + by * (event.shiftKey ? 10 : 1));
  const counter = h("span", { id: "step" });
  const line = timeline(recording, player, {
    onpreview: showKeep,
    ondrop: dropHandle,
    onmark: ([first_step, end_step]) => editSubtask({ first_step, end_step, text: "" }),
    onopen: (subtask) => (player.seek(subtask.first_step), editSubtask(subtask)),
  });
  const charts = plots(recording, player, signal);
  const transport = h(
    ".row.transport",
    play,
    button("‹", step(-1), "", { title: "One step back (←)", ariaLabel: "One step back" }),
    button("›", step(1), "", { title: "One step on (→)", ariaLabel: "One step on" }),
    speed,
    option("loops", "Loop", "Start again at the end"),
    option("onlyKept", "Kept only", "Play only the steps that are kept"),
    counter,
    h(".row.end", kept),
  );
  const screen = recording.cameras.length ? player.element : h("p.soft", "This episode has no pictures.");
  const alike = document.body.classList.contains("searches-pictures") && recording.cameras.length > 0 && h("a.button", { href: address("/", { like: id }) }, "Find similar");
  const page = h(
    ".watch",
    h(".row.top", h("a", { href: address("/", filter), onclick: backToList }, "← Episodes"), fill(heading, h("h3", "…"), h("code.soft", id)), h(".row.end", place, alike, button("Previous", () => move(-1), "P"), button("Next", () => move(1), "N"), button("Seen, next", goOnAsSeen, "↵", { className: "decides" }))),
    h(".stage", screen, num_steps > 0 && [line.element, transport]),
    h("aside", panel),
    charts.element,
  );

  let linking;
  player.onshow = (shown) => {
    page.style.setProperty("--at", percent((shown + 0.5) / num_steps));
    const time = recording.fps && h("span.soft", ` · ${(shown / recording.fps).toFixed(2)} s`);
    fill(counter, recording.has_steps ? "Step " : "Frame ", h("b", String(shown)), h("span.soft", ` of ${num_steps}`), time);
    play.textContent = player.isPlaying ? "Pause" : "Play";
    charts.show(shown);
  };
  player.onpause = () => {
    play.textContent = "Play";
    clearTimeout(linking); // browsers limit how often an address may change
    const url = address("/episode", changed(query, { step: player.step, finding: null }));
    linking = setTimeout(() => signal.aborted || history.replaceState(null, "", url), 200);
  };
  setSpeed(playing.get().speed);
  player.loops = playing.get().loops;
  showKeep(keep);
  fill(main, page);
  const shownAt = performance.now();
  if (query.has("step")) player.seek(Math.floor(Number(query.get("step"))) || 0);
  else if (!query.has("finding")) player.toggle();
  player.run();

  function goToFinding() {
    const own = episode?.findings.filter(({ rule }) => rule === query.get("finding")) ?? [];
    const [span] = own.map((finding) => finding.span).filter(Boolean);
    if (span) player.seek(span[0]);
    else if (own.length) notify("ok", "No step shows the frame that the finding names.");
  }

  load().then(goToFinding, (failure) => signal.aborted || fill(panel, h("p.problem.text", failure.message)));
  events.addEventListener("changed", load, { signal });
  ids.then((all) => {
    const at = all.indexOf(id);
    if (at < 0 || signal.aborted) return;
    place.textContent = `${whole(at + 1)} of ${whole(all.length)}`;
    if (all[at + 1]) (upcoming = { id: all[at + 1], frames: Frames.open(all[at + 1]) }).frames.catch(() => {});
  });

  const thenNext = (name) => async (...given) => (await act[name](...given)) && goOnAsSeen();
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
    // One that was pressed while this episode loaded leads on, but nobody has seen it.
    Enter: (event) => (event.timeStamp < shownAt ? move(1) : goOnAsSeen()),
    v: toggleSeen,
    e: () => player.enlargeNext(),
    z: (event) => charts.zoom(event.shiftKey ? 0.5 : 2),
    n: () => move(1),
    p: () => move(-1),
    "[": startHere,
    "]": endHere,
    t: trimIdle,
    c: cutHere,
    m: markHere,
    w: keepWhole,
    "?": help,
    Escape: backToList,
  };
}

const help = () => dialog("Keys", table(["Key", "Does"], HELP.map(([keys, text]) => [key(keys), text])));
