// Elements and words. Users' text only ever becomes a text node or a property.

// The report is a file, with no server behind it.
export const isServed = document.documentElement.dataset.generator !== "robo-assets report";

export function h(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  if (contents[0]?.constructor === Object) {
    const { style = {}, ...properties } = contents.shift();
    Object.assign(element, properties);
    for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  }
  return fill(element, ...contents);
}

export function fill(element, ...contents) {
  element.replaceChildren(...contents.flat(Infinity).filter((content) => content || content === 0));
  return element;
}

export function address(path, parameters = {}) {
  const pairs = parameters instanceof URLSearchParams ? [...parameters] : Object.entries(parameters);
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value != null)));
  return query ? `${path}?${query}` : path;
}

// In the report, only its contents remain.
export const link = (path, parameters, ...contents) => (isServed ? h("a", { href: address(path, parameters) }, contents) : h("span", contents));
export const episodeLink = (id, ...contents) => link("/episode", { id }, contents.length ? contents : h("code", id));
export const tag = (tone, text = tone) => h(`span.tag.${tone}`, text);
export const key = (name) => h("kbd", name);
export const button = (text, onclick, shortcut, properties = {}) =>
  h("button", { type: "button", onclick, ...properties }, text, shortcut && key(shortcut));
export const card = (title, ...contents) => h("section.card.stack", h("h3", title), contents);

// What stands in for content that is empty, loading or failed.
export const state = (title, ...advice) => h(".state", h("h3", title), h("p.soft.text", advice));

export function table(heads, rows) {
  const cells = (kind, row) => h("tr", row.map((cell) => h(kind, cell)));
  return h(".scroll", h("table", h("thead", cells("th", heads)), h("tbody", rows.map((row) => cells("td", row)))));
}

export function thumbnail(id, options) {
  const box = h(".thumbnail");
  const onerror = () => fill(box, h("span.small", "No picture"));
  const src = address("/api/thumbnail", { id, ...options });
  return fill(box, h("img", { loading: "lazy", alt: "", onerror, src }));
}

export const whole = (value) => Math.round(value).toLocaleString("en");
export const number = (value) => (Math.abs(value) >= 100 ? whole(value) : String(Number(Number(value.toFixed(6)).toPrecision(3))));
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${100 * share}%`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  if (seconds >= 3600) return `${(seconds / 3600).toFixed(1)} h`;
  return seconds >= 120 ? `${(seconds / 60).toFixed(1)} min` : `${seconds.toFixed(1)} s`;
}

// Gives a function that puts the focus back, after its element was drawn again.
export function rememberFocus() {
  const { id } = document.activeElement;
  return () => document.activeElement === document.body && document.getElementById(id)?.focus({ preventScroll: true });
}
export const ruleTitle = (rule) => rule.replaceAll("_", " ");
