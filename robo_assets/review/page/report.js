// The report's entry point: it draws every summary, each from the answer that the file holds.
import { fill, h, state } from "./dom.js";
import { SUMMARIES, summary } from "./summaries.js";

function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

for (const section of document.querySelectorAll("[data-answer]")) {
  const { title } = SUMMARIES[section.id];
  document.querySelector("nav").append(h("a", { href: `#${section.id}` }, title));
  try {
    fill(section, summary(section.id, await unpack(section.dataset.answer)));
  } catch (failure) {
    fill(section, state(`${title} cannot be shown`, `The file is damaged, or this browser is too old: ${failure.message}`));
  }
}
// The browser looked for the address's section while all were still empty.
if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
