// Each table holds its rows as gzipped JSON and shows one page of them, always as text.
const PAGE = 15;
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

const NUMBERS = {
  count: (value) => Math.round(value).toLocaleString("en"),
  share: (value) => `${Math.round(value * 100)}%`,
  bytes: size,
};

function fill(cell, value, kind) {
  cell.className = kind in NUMBERS ? "number" : kind === "tag" ? "word" : kind;
  if (value === null) return;
  if (kind === "tag") {
    const tag = cell.appendChild(document.createElement("span"));
    tag.className = `tag ${value}`;
    tag.textContent = value;
  } else {
    cell.textContent = kind in NUMBERS ? NUMBERS[kind](value) : value;
    if (kind === "name") cell.title = value;
  }
}

async function enliven(box) {
  const rows = await unpack(box.dataset.rows);
  const heads = [...box.querySelectorAll("th")];
  const kinds = heads.map((head) => head.dataset.kind);
  const search = box.querySelector("input");
  const [back, forward] = box.querySelectorAll(".tools button");
  const words = new Map(
    rows.map((row) => [row, row.filter((v) => typeof v === "string").join("\n").toLowerCase()]),
  );
  let matches = rows;
  let start = 0;

  function show(from) {
    start = from;
    const body = box.querySelector("tbody");
    body.replaceChildren();
    for (const row of matches.slice(start, start + PAGE)) {
      const line = body.insertRow();
      row.forEach((value, column) => {
        if (kinds[column] !== "note") {
          const cell = line.insertCell();
          cell.dataset.title = heads[column].textContent;
          fill(cell, value, kinds[column]);
        } else if (value) {
          const below = body.insertRow().insertCell();
          below.colSpan = row.length - 1;
          fill(below, value, "note");
        }
      });
    }
    const end = Math.min(start + PAGE, matches.length);
    const [first, last, all] = [start + 1, end, matches.length].map(NUMBERS.count);
    box.querySelector("output").textContent = end ? `${first}–${last} of ${all}` : "Nothing matches";
    back.disabled = start === 0;
    forward.disabled = end === matches.length;
  }

  function filter() {
    const terms = search.value.toLowerCase().split(/\s+/);
    matches = rows.filter((row) => terms.every((term) => words.get(row).includes(term)));
    show(0);
  }

  function sort(column) {
    const numeric = kinds[column] in NUMBERS;
    const before = heads[column].ariaSort;
    const ascending = before ? before === "descending" : !numeric;
    const compare = numeric ? (a, b) => a - b : byText;
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[column].ariaSort = ascending ? "ascending" : "descending";
    rows.sort(({ [column]: a }, { [column]: b }) =>
      a === null || b === null ? (a === null) - (b === null) : compare(a, b) * (ascending ? 1 : -1),
    );
    filter();
  }

  search.addEventListener("input", filter);
  back.addEventListener("click", () => show(start - PAGE));
  forward.addEventListener("click", () => show(start + PAGE));
  heads.forEach((head, column) => head.addEventListener("click", () => sort(column)));
  for (const link of document.querySelectorAll(`a[href="#${box.id}"][data-search]`)) {
    link.addEventListener("click", () => {
      search.value = link.dataset.search;
      filter();
    });
  }
  filter();
}

document.querySelectorAll("[data-rows]").forEach(enliven);
