// A long table that is searched, sorted and paged in the browser. summaries/tables.py gives its rows.
import { button, episodeLink, fill, h, isServed, link, ruleTitle, size, tag, whole } from "./dom.js";

const PAGE_SIZE = 15;
const NUMBERS = { count: whole, share: (share) => `${whole(100 * share)}%`, bytes: size };
const CONTENTS = {
  ...NUMBERS,
  episode: episodeLink,
  place: ([id, finding]) => isServed && link("/episode", { id, finding }, "Go to its frame"),
  rule: ruleTitle,
  tag,
  name: (name) => h("span.clipped", { title: name }, name),
};
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

export function listing(name, { columns, rows, is_cut }) {
  const words = new Map(rows.map((row) => [row, row.filter((value) => typeof value === "string").flatMap((text) => [text, ruleTitle(text)]).join("\n").toLowerCase()]));
  const noteColumn = columns.findIndex(({ kind }) => kind === "note");
  const cellClass = (kind) => (kind in NUMBERS ? "number" : `${kind}-cell`);
  let matches = rows;
  let start = 0;

  const box = h("input", { type: "search", placeholder: `Search ${name}`, ariaLabel: `Search ${name}`, oninput: filter });
  const back = button("←", () => show(start - PAGE_SIZE), "", { ariaLabel: "Previous page" });
  const forward = button("→", () => show(start + PAGE_SIZE), "", { ariaLabel: "Next page" });
  const heads = columns.map(({ title, kind }, at) => at !== noteColumn && h(`th.${cellClass(kind)}`, button(title, () => sort(at))));
  const [place, body] = [h("output.small"), h("tbody")];

  function cell(value, at) {
    const { title, kind } = columns[at];
    const element = h(`td.${cellClass(kind)}`, value !== null && (CONTENTS[kind] ?? String)(value));
    element.dataset.title = title; // a narrow screen shows it beside the value
    return element;
  }

  function lines(row) {
    const note = row[noteColumn] && h("tr.note", h("td", { colSpan: columns.length - 1 }, row[noteColumn]));
    return [h("tr", row.map((value, at) => at !== noteColumn && cell(value, at))), note];
  }

  function show(from) {
    start = from;
    const end = Math.min(start + PAGE_SIZE, matches.length);
    fill(body, matches.slice(start, end).map(lines));
    fill(place, end ? `${whole(start + 1)}–${whole(end)} of ${whole(matches.length)}` : "Nothing matches");
    back.disabled = start === 0;
    forward.disabled = end === matches.length;
  }

  function filter() {
    const terms = box.value.toLowerCase().split(/\s+/);
    matches = rows.filter((row) => terms.every((term) => words.get(row).includes(term)));
    show(0);
  }

  // Numbers start with the largest. Blank cells come last either way.
  function sort(at) {
    const isNumber = columns[at].kind in NUMBERS;
    const isAscending = heads[at].ariaSort ? heads[at].ariaSort === "descending" : !isNumber;
    const compare = (a, b) => (isNumber ? a - b : byText(a, b)) * (isAscending ? 1 : -1);
    for (const head of heads.filter(Boolean)) head.ariaSort = null;
    heads[at].ariaSort = isAscending ? "ascending" : "descending";
    rows.sort(({ [at]: a }, { [at]: b }) => (a === null || b === null ? (a === null) - (b === null) : compare(a, b)));
    filter();
  }

  const element = h(
    ".card.stack.listing",
    { id: `all-${name}` },
    h(".search", box, h(".row", place, back, forward)),
    h(".scroll", h("table", h("thead", h("tr", heads)), body)),
    is_cut && h("p.small", `Only the first ${whole(rows.length)} are here. `, h("code", "robo-assets sql 'SHOW TABLES'"), " lists the tables that have them all."),
  );
  show(0);
  return {
    element,
    search(text) {
      box.value = text;
      filter();
      element.scrollIntoView();
    },
  };
}
