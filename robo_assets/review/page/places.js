// A folder that a trainer opens, with the line of code that loads it.
import { notify } from "./api.js";
import { button, h, tag } from "./dom.js";

export function place({ folder, code, is_held_out, is_there }) {
  const line = h("pre", code);
  async function copy() {
    getSelection().selectAllChildren(line);
    // A browser gives no clipboard to a page that another machine serves.
    if (!navigator.clipboard) return notify("ok", "It is selected. Copy it with Ctrl-C.");
    await navigator.clipboard.writeText(code);
    notify("ok", "Copied.");
  }
  return h(
    ".stack.tight.place",
    h("p.small", is_held_out && "The held-out share: ", h("code", folder), !is_there && [" ", tag("error", "its files are missing")]),
    code && h(".code-line", line, button("Copy", copy)),
  );
}
