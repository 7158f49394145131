// An episode's kept ranges: a list of [start, stop] in order, with the stop left out.
// Each change gives a new list, and none drops a range.

export const rangesText = (ranges) => ranges.map(([start, stop]) => `${start}:${stop}`).join(", ");

// `end` is 0 for the start of the range at `index`, and 1 for its stop.
export const withEnd = (ranges, index, end, step) => ranges.with(index, ranges[index].with(end, step));

// Moves the start of the range that holds the step, or else of the next one.
export function startingAt(ranges, step) {
  const index = ranges.findIndex(([, stop]) => step < stop);
  return withEnd(ranges, index < 0 ? ranges.length - 1 : index, 0, step);
}

// Moves the stop of the range that holds the step before `stop`, or else of the previous one.
export function endingAt(ranges, stop) {
  const index = ranges.findLastIndex(([start]) => start < stop);
  return withEnd(ranges, Math.max(0, index), 1, stop);
}

// A new range starts at the step. It takes the rest of the range that held it, or the rest of the gap.
export function cutAt(ranges, step, numSteps) {
  const [before, after] = [ranges.filter(([start]) => start < step), ranges.filter(([start]) => start > step)];
  const last = before.at(-1);
  if (last && step < last[1]) return [...before.slice(0, -1), [last[0], step], [step, last[1]], ...after];
  return [...before, [step, after[0]?.[0] ?? numSteps], ...after];
}

// A range that lies outside the bounds becomes empty.
export const within = (ranges, [low, high]) => ranges.map(([start, stop]) => [Math.max(start, low), Math.min(stop, high)]);
