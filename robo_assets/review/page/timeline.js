// The timeline: idle spans, findings, the step that is shown, and two handles for the steps to keep.
import { fill, h, percent } from "./dom.js";

// While a pointer is down on `element`, tells where it is across `track`, from 0 to 1.
export function dragging(element, track, onmove, onend = () => {}) {
  element.addEventListener("pointerdown", (down) => {
    if (down.button) return;
    down.stopPropagation();
    const move = ({ clientX }) => {
      const { left, width } = track.getBoundingClientRect();
      onmove(Math.max(0, Math.min(1, (clientX - left) / width)));
    };
    element.setPointerCapture(down.pointerId);
    element.onpointermove = move;
    element.onlostpointercapture = () => ((element.onpointermove = null), onend());
    if (element === track) move(down);
  });
}

// Its ancestors' --at, --from and --to place the line and the shades, here and on the plots.
export const overlays = () => [h(".cut.before"), h(".cut.after"), h(".playhead")];

const milliseconds = (ms) => (Math.abs(ms) < 10000 ? `${Number(ms.toFixed(1))} ms` : `${Math.round(ms / 1000).toLocaleString("en")} s`);

export function timeline({ num_steps, idle, topics }, player, keep, { onpreview, ontrim }) {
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
  let dragged = null; // the range, while a handle is held
  ["Start of the kept steps", "End of the kept steps"].forEach((title, end) => {
    const handle = h(`.handle.decides.${end ? "to" : "from"}`, { title: `${title}: drag to trim` });
    const onmove = (share) => {
      const step = Math.round(share * num_steps);
      dragged = [...keep()];
      dragged[end] = end ? Math.max(step, dragged[0] + 1) : Math.min(step, dragged[1] - 1);
      onpreview(dragged);
      player.seek(dragged[end] - end);
    };
    const onend = () => {
      if (dragged) ontrim(dragged.map((step, at) => (at === end ? step : null)));
      dragged = null;
    };
    dragging(handle, track, onmove, onend);
    track.append(handle);
  });
  return {
    element: h(".timeline", findingMarks, track, topics.map(topicLane)),
    isDragged: () => dragged !== null,
    showFindings(findings) {
      const placed = findings.filter(({ span }) => span).sort((a, b) => b.span[1] - b.span[0] - (a.span[1] - a.span[0]));
      fill(findingMarks, placed.map(({ severity, span, rule }) => mark(severity, span, rule)));
    },
  };
}
