// Keeps the header's word on the outputs true, whichever view is open.
import { events, get } from "./api.js";
import { isSaving, saved } from "./decide.js";
import { counted, tag, whole } from "./dom.js";

const POLL_MS = 400;
const QUIET_MS = 1500; // a look at the outputs takes a core, which pictures need too
const NOT_DUE = { failed: "error", orphaned: "info" };

let changes = 0;
let isBuilding = false;
let looking = null;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const stateTag = (state) => tag(NOT_DUE[state] ?? "warning", state);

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
  const due = rows.filter((row) => !(row.state in NOT_DUE)).length;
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
