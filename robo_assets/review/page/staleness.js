// Keeps the header's word on the outputs true, whichever view is open.
import { events, get } from "./api.js";
import { isSaving, saved } from "./decide.js";
import { counted, h, tag, whole } from "./dom.js";

const POLL_MS = 400;
const QUIET_MS = 1500; // a look at the outputs takes a core, which pictures need too
const NOT_DUE = { failed: "error", orphaned: "info" };

let changes = 0;
let isBuilding = false;
let looking = null;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
// Building again does nothing for what stands on a failed output.
const isBlocked = ({ why }) => /^\w+ has no good build/.test(why);
const STATES = { missing: "not built", orphaned: "left over" };
export const stateTag = (state) => tag(NOT_DUE[state] ?? "warning", STATES[state] ?? state);

// Why a row of `status` is not fresh. What quotes settings or SQL goes behind a disclosure.
export function reason({ state, why }) {
  const exactly = h("details.small", h("summary", "As the command line says it"), h("p.text.lines", why));
  if (state === "orphaned") return h("p.small", "What it was made of is gone, or the config no longer asks for it. Its files stay until you run ", h("code", "robo-assets build --prune"), ".");
  if (state === "failed") {
    // A remedy that quotes the config follows the cause's sentences.
    const sentences = why.replace(/^\S+: /, "").split(/(?<=\.) (?=[A-Z])/);
    const quoting = sentences.findIndex((sentence) => /under \[| = /.test(sentence));
    return quoting < 0 ? h("p.small.text", why) : [h("p.small.text", sentences.slice(0, Math.max(1, quoting)).join(" ")), exactly];
  }
  if (why.includes(" → ")) return [h("p.small", why.startsWith("code version") ? "Another release built it." : "Its settings have changed."), exactly];
  const upstream = why.match(/^(\w+) must be built first$/)?.[1];
  if (upstream) return h("p.small", upstream === "training_set" ? "Its set must be built first." : "What it is made of must be built first.");
  if (isBlocked({ why })) return h("p.small", why.startsWith("training_set") ? "Its set has failed." : "What it is made of has failed.");
  if (/upstream/.test(why)) return [h("p.small", "What it is made of has changed."), exactly];
  return h("p.small.text", why.charAt(0).toUpperCase() + why.slice(1));
}

function show(text, isDue = false) {
  const control = document.getElementById("stale");
  control.textContent = isBuilding ? "Building…" : text;
  control.classList.toggle("primary", isDue && !isBuilding);
}

// The partitions that are not fresh. An answer from before the last change is never given.
export function notFresh() {
  return (looking ??= look().finally(() => (looking = null)));
}

async function look() {
  await saved();
  const before = changes;
  const rows = await get("status").catch((failure) => {
    show("Outputs: see why");
    throw failure;
  });
  if (before !== changes || isSaving()) return look();
  const failed = rows.filter((row) => row.state === "failed").length;
  const due = rows.filter((row) => !(row.state in NOT_DUE || (failed && isBlocked(row)))).length;
  show(due ? `Build · ${whole(due)} stale` : failed ? `${counted(failed, "output")} failed` : "Up to date", due > 0);
  return rows;
}

export async function followBuild() {
  if (isBuilding) return;
  for (let wasBuilding = false; ; wasBuilding = true) {
    const progress = await get("progress").finally(() => (isBuilding = false));
    isBuilding = progress?.exit_status === null;
    events.dispatchEvent(new CustomEvent("progress", { detail: progress }));
    if (!isBuilding) return wasBuilding && events.dispatchEvent(new Event("changed"));
    show();
    await pause(POLL_MS);
  }
}

export function followStaleness() {
  let timer;
  const check = () => notFresh().catch(() => {}); // the Build view says why
  events.addEventListener("changed", () => {
    changes += 1;
    show("Checking outputs…");
    clearTimeout(timer);
    timer = setTimeout(check, QUIET_MS);
  });
  addEventListener("focus", check);
  check();
  followBuild();
}
