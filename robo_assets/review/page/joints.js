// An episode's joints, each with its state and its action where they are of the same thing.
const MOST_UNGROUPED = 8;

function columns({ names, float32 }) {
  const values = new Float32Array(Uint8Array.from(atob(float32), (letter) => letter.charCodeAt(0)).buffer);
  const steps = values.length / names.length;
  const column = (joint) => values.subarray(joint * steps, (joint + 1) * steps);
  return names.map((_, joint) => Array.from(column(joint), (value) => (Number.isFinite(value) ? value : null)));
}

export function joints(signals) {
  const byName = new Map();
  for (const [signal, described] of Object.entries(signals)) {
    columns(described).forEach((values, place) => {
      const name = described.names[place] + (described.control === "delta" ? " (delta)" : "");
      const [part] = Object.entries(described.parts).find(([, [start, stop]]) => start <= place && place < stop) ?? [];
      if (!byName.has(name)) byName.set(name, { name, part, lines: [] });
      byName.get(name).lines.push({ signal, values });
    });
  }
  return [...byName.values()];
}

// Pairs of a title and some joints: by the recording's own slices, else by their names' first word.
export function grouped(all) {
  if (all.length <= MOST_UNGROUPED) return [["", all]];
  const groups = Map.groupBy(all, ({ name, part }) => part ?? name.split(/[^\p{L}]/u)[0]);
  const isTelling = groups.size <= all.length / 2;
  return [...(isTelling ? groups : [["", all]])].flatMap(([title, own]) => {
    if (title && own.length <= 2 * MOST_UNGROUPED) return [[title, own]];
    const runs = Map.groupBy(own, (_, place) => Math.floor(place / MOST_UNGROUPED));
    return [...runs.values()].map((run) => [`${run[0].name} to ${run.at(-1).name}`, run]);
  });
}
