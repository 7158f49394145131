// A small plot for each joint. All show the same span of steps, which can be narrowed.
import { button, counted, h, number, percent } from "./dom.js";
import { dragging } from "./dragging.js";
import { grouped, joints } from "./joints.js";
import { overlays } from "./timeline.js";

const HEIGHT = 92;
const FEWEST_STEPS = 10; // that a zoom shows
const MOST_OPEN = 16; // plots, before the later groups are folded

export function plots({ signals, num_steps }, player, signal) {
  const all = joints(signals);
  const isConstant = ({ lines }) => lines.every(({ values }) => values.every((value) => value === values[0]));
  const constant = all.filter(isConstant).map(({ name, lines }) => `${name} = ${lines.map(({ values }) => reading(values[0])).join(", ")}`);
  const moving = all.filter((joint) => !isConstant(joint));
  const charts = new Map();
  const resizing = new ResizeObserver((entries) => {
    for (const { target, contentRect } of entries) if (contentRect.width) charts.get(target).setSize({ width: contentRect.width, height: HEIGHT });
  });
  const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);
  let [first, span] = [0, num_steps]; // the steps that are shown

  function figure({ name, lines }) {
    const box = h(".plot");
    const steps = Array.from({ length: Math.max(...lines.map(({ values }) => values.length)) }, (_, step) => step);
    const axis = { stroke: colour("soft"), font: "10px system-ui", gap: 2, ticks: { show: false }, grid: { stroke: colour("line"), width: 1 } };
    const wholeSteps = Array.from({ length: 8 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
    const options = {
      width: 200,
      height: HEIGHT,
      padding: [6, 8, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      axes: [
        { ...axis, size: 18, space: 45, incrs: wholeSteps },
        { ...axis, size: 38, space: 18, values: (_, ticks) => ticks.map(number) },
      ],
      scales: {
        x: { time: false, range: () => [first - 0.5, first + span - 0.5] },
        y: { range: (_, low, high) => [low - 0.1 * (high - low || 1), high + 0.1 * (high - low || 1)] },
      },
      series: [{}, ...lines.map((line) => ({ stroke: colour(line.signal), width: line === lines.at(-1) ? 1.5 : 3, points: { show: false } }))],
    };
    const chart = new uPlot(options, [steps, ...lines.map(({ values }) => values)], box);
    charts.set(box, chart);
    chart.over.append(h(".zoomed", overlays()));
    dragging(chart.over, chart.over, (share) => player.seek(first + Math.min(span - 1, Math.floor(share * span))));
    resizing.observe(box);
    for (const line of lines) line.output = h(`span.${line.signal}-value`, { title: line.signal });
    return h("figure", h("figcaption", h("b.clipped", { title: name }, name), lines.map(({ output }) => output)), box);
  }

  // Around the player's step.
  function showSpan(wanted) {
    span = Math.min(num_steps, Math.max(FEWEST_STEPS, Math.round(wanted)));
    first = Math.max(0, Math.min(num_steps - span, player.step - Math.floor(span / 2)));
    element.style.setProperty("--zoom-left", percent(-first / span));
    element.style.setProperty("--zoom-width", percent(num_steps / span));
    shownSteps.textContent = span < num_steps ? `Steps ${first} to ${first + span - 1}` : "By step";
    for (const chart of charts.values()) chart.setScale("x", { min: first - 0.5, max: first + span - 0.5 });
  }

  let drawn = 0;
  const groups = grouped(moving).map(([title, own]) => {
    const figures = h(".plots", own.map(figure));
    const open = !drawn || drawn + own.length <= MOST_OPEN;
    drawn += own.length;
    return title ? h("details.joints", { open }, h("summary", title, h("span.small", ` ${counted(own.length, "joint")}`)), figures) : figures;
  });
  const zoom = (factor) => showSpan(span / factor);
  const shownSteps = h("span", { id: "zoom" }, "By step");
  const zooming = h(".row.end", shownSteps, button("Zoom in", () => zoom(2), "Z"), button("Zoom out", () => zoom(0.5), "⇧Z"));
  const legend = Object.keys(signals).map((name) => h(`span.${name}-value`, `━ ${name}`));
  const element = h(
    "section.stack.tight.signals",
    all.length ? h(".row.small", legend, moving.length > 0 && zooming) : h("p.small", "No states or actions to plot."),
    groups,
    constant.length > 0 && h("details.small", h("summary", `${constant.length} that never change`), constant.join("; ")),
  );

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => charts.forEach((chart) => chart.redraw(false, true)), { signal });
  signal.addEventListener("abort", () => (resizing.disconnect(), charts.forEach((chart) => chart.destroy())));
  return {
    element,
    zoom,
    show(step) {
      if (step < first || step >= first + span) showSpan(span);
      for (const { lines } of moving) for (const { output, values } of lines) output.textContent = reading(values[step]);
    },
  };
}

const reading = (value) => (value == null ? "none" : number(value));
