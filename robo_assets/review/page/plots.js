// A small plot for each joint, with its state and its action where they are of the same thing.
import { h, number } from "./dom.js";
import { dragging, overlays } from "./timeline.js";

const HEIGHT = 64;

function columns({ names, float32 }) {
  const values = new Float32Array(Uint8Array.from(atob(float32), (letter) => letter.charCodeAt(0)).buffer);
  const steps = values.length / names.length;
  const column = (joint) => values.subarray(joint * steps, (joint + 1) * steps);
  return names.map((_, joint) => Array.from(column(joint), (value) => (Number.isFinite(value) ? value : null)));
}

function joints(signals) {
  const byName = new Map();
  for (const [signal, described] of Object.entries(signals)) {
    columns(described).forEach((values, joint) => {
      const name = described.names[joint] + (described.control === "delta" ? " (delta)" : "");
      byName.set(name, [...(byName.get(name) ?? []), { signal, values }]);
    });
  }
  return [...byName].map(([name, lines]) => ({ name, lines }));
}

export function plots({ signals, num_steps }, player, signal) {
  const all = joints(signals);
  const isConstant = ({ lines }) => lines.every(({ values }) => values.every((value) => value === values[0]));
  const constant = all.filter(isConstant).map(({ name, lines }) => `${name} = ${lines.map(({ values }) => reading(values[0])).join(", ")}`);
  const moving = all.filter((joint) => !isConstant(joint));
  const charts = new Map();
  const resizing = new ResizeObserver((entries) => {
    for (const { target, contentRect } of entries) charts.get(target).setSize({ width: contentRect.width, height: HEIGHT });
  });
  const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

  const figures = moving.map(({ name, lines }) => {
    const box = h(".plot");
    const steps = Array.from({ length: Math.max(...lines.map(({ values }) => values.length)) }, (_, step) => step);
    const options = {
      width: 200,
      height: HEIGHT,
      padding: [0, 0, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      axes: [{ show: false }, { show: false }],
      scales: {
        x: { time: false, range: [-0.5, num_steps - 0.5] },
        y: { range: (_, low, high) => [low - 0.1 * (high - low || 1), high + 0.1 * (high - low || 1)] },
      },
      series: [{}, ...lines.map((line) => ({ stroke: colour(line.signal), width: line === lines.at(-1) ? 1.5 : 3, points: { show: false } }))],
    };
    charts.set(box, new uPlot(options, [steps, ...lines.map(({ values }) => values)], box));
    box.append(...overlays());
    dragging(box, box, (share) => player.seek(Math.floor(share * num_steps)));
    resizing.observe(box);
    for (const line of lines) line.output = h(`span.${line.signal}-value`, { title: line.signal });
    return h("figure", h("figcaption", h("b.clipped", { title: name }, name), lines.map(({ output }) => output)), box);
  });

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => charts.forEach((chart) => chart.redraw()), { signal });
  signal.addEventListener("abort", () => (resizing.disconnect(), charts.forEach((chart) => chart.destroy())));
  const legend = Object.keys(signals).map((name) => h(`span.${name}-value`, `━ ${name}`));
  return {
    element: h(
      "section.stack",
      all.length ? h(".row.small", legend) : h("p.small", "No states or actions to plot."),
      h(".plots", figures),
      constant.length > 0 && h("details.small", h("summary", `${constant.length} that never change`), constant.join("; ")),
    ),
    show(step) {
      for (const { lines } of moving) for (const { output, values } of lines) output.textContent = reading(values[step]);
    },
  };
}

const reading = (value) => (value == null ? "none" : number(value));
