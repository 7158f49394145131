// The timeline: idle spans, findings, the step that is shown, two handles for each kept range, and the subtasks.
import { fill, h, percent, ruleTitle } from "./dom.js";
import { dragging } from "./dragging.js";
import { withEnd } from "./ranges.js";

// Its ancestors' --at, --from and --to place the line and the shades, here and on the plots.
// `showRanges` fills the gaps between the kept ranges.
export const overlays = () => [h(".cut.before"), h(".cut.after"), h(".gaps"), h(".playhead")];

const milliseconds = (ms) => (Math.abs(ms) < 10000 ? `${Number(ms.toFixed(1))} ms` : `${Math.round(ms / 1000).toLocaleString("en")} s`);

export function timeline({ num_steps, idle, topics }, player, { onpreview, ondrop, onmark, onopen }) {
  const place = ([start, stop]) => ({ left: percent(start / num_steps), width: percent((stop - start) / num_steps) });
  const mark = (tone, span, text) => {
    const title = `${text}: steps ${span[0]} to ${span[1] - 1}`;
    return h(`button.mark.${tone}`, { style: place(span), title, ariaLabel: title, onclick: () => player.seek(span[0]) });
  };
  const idleMarks = idle.map((span) => h(".idle", { style: place(span), title: `Idle: steps ${span[0]} to ${span[1] - 1}` }, "idle"));
  // A bag's topic, with a mark at the step whose message was oldest.
  const topicLane = ({ topic, rate, offset_ms, worst_age_ms, worst_step, holds }) => {
    const pace = holds ? "on change" : `${Number(rate?.toFixed(1))} Hz`;
    const offset = offset_ms === null ? "no stamps" : `offset ${milliseconds(offset_ms)}`;
    const age = `worst age ${milliseconds(worst_age_ms)}`;
    return h(".topic", h(".marks", mark("info", [worst_step, worst_step + 1], `${topic}, ${age}`)), h("code", topic), ` ${pace} · ${offset} · ${age}`);
  };
  const [findingMarks, track] = [h(".marks"), h(".track", idleMarks, overlays())];
  dragging(track, track, (share) => player.seek(Math.floor(share * num_steps)));
  const handles = h(".handles");
  track.append(handles);
  let ranges = [];
  let dragged = null; // the step, while a handle is held

  // `end` is 0 for a range's start, and 1 for its end. A handle stops at the neighbouring range.
  function handle(index, end) {
    const element = h(`.handle.decides.${end ? "to" : "from"}`, { title: `${end ? "End" : "Start"} of the kept steps: drag to trim` });
    const onmove = (share) => {
      const [start, stop] = ranges[index];
      const [low, high] = end ? [start + 1, ranges[index + 1]?.[0] ?? num_steps] : [ranges[index - 1]?.[1] ?? 0, stop - 1];
      dragged = Math.max(low, Math.min(high, Math.round(share * num_steps)));
      onpreview(withEnd(ranges, index, end, dragged));
      player.seek(dragged - end);
    };
    const onend = (how) => {
      const step = dragged;
      dragged = null;
      if (step !== null) ondrop(index, end, step, how);
    };
    dragging(element, track, onmove, onend);
    return element;
  }

  const [subtaskMarks, draft] = [h("div"), h(".subtask.draft", { hidden: true })];
  const blank = h(".blank.decides", { title: "Drag to mark a subtask" });
  let swept = null; // the steps at which a drag across the subtasks' lane began, and is now
  const sweptRange = () => [Math.min(...swept), Math.max(...swept)];
  function sweep(share) {
    const step = Math.round(share * num_steps);
    swept = [swept?.[0] ?? step, step];
    Object.assign(draft.style, place(sweptRange()));
    draft.hidden = false;
    player.seek(step > swept[0] ? step - 1 : step);
  }
  dragging(blank, blank, sweep, (how) => {
    if (how !== "cancelled" && swept[0] !== swept[1]) onmark(sweptRange());
    swept = null;
    draft.hidden = true;
  });

  return {
    element: h(".timeline", findingMarks, track, h(".subtasks", blank, subtaskMarks, draft), h(".topics", topics.map(topicLane))),
    isDragged: () => dragged !== null,
    // `page` holds this timeline and the plots.
    showRanges(shown, page) {
      ranges = shown;
      const at = (step) => percent(Math.min(1, step / num_steps));
      page.style.setProperty("--from", at(ranges[0][0]));
      page.style.setProperty("--to", at(ranges.at(-1)[1]));
      const gaps = ranges.slice(1).map(([start], before) => [ranges[before][1], start]);
      for (const box of page.querySelectorAll(".gaps")) fill(box, gaps.map((gap) => h(".cut", { style: place(gap) })));
      // A handle that is held must stay the same element.
      if (handles.children.length !== 2 * ranges.length) fill(handles, ranges.map((_, index) => [handle(index, 0), handle(index, 1)]));
      ranges.flat().forEach((step, index) => handles.children[index].style.setProperty("--step", at(step)));
    },
    showSubtasks(subtasks) {
      const subtaskMark = (subtask) => {
        const { first_step, end_step, text } = subtask;
        const title = `${first_step}:${end_step} ${text}`;
        const style = place([first_step, end_step].map((step) => Math.min(step, num_steps)));
        return h("button.subtask", { style, title, ariaLabel: `Subtask ${title}`, onclick: () => onopen(subtask) }, text);
      };
      fill(subtaskMarks, subtasks.map(subtaskMark));
      blank.textContent = subtasks.length ? "" : "Drag here to mark a subtask";
    },
    showFindings(findings) {
      const placed = findings.filter(({ span }) => span).sort((a, b) => b.span[1] - b.span[0] - (a.span[1] - a.span[0]));
      fill(findingMarks, placed.map(({ severity, span, rule }) => mark(severity, span, ruleTitle(rule))));
    },
  };
}
