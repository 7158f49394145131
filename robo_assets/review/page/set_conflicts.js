// What the planner says of the set on the form, with a button for each remedy.
import { button, counted, h, tag, whole } from "./dom.js";

// A group's shape is worded as the condition that chooses it.
const plain = (text) =>
  text
    .replace(/state_dim = (\d+) AND action_dim = (\d+)/g, "A state of $1 and an action of $2 numbers")
    .replace(/state_dim IS NULL AND action_dim = (\d+)/g, "No state, and an action of $1 numbers");

export function verdict({ conflicts, is_complete, has_transforms, unready, warnings, summary }, apply) {
  function finding(tone, { path, cause, remedy, fixes, narrowings = [], assumed = [], more = 0 }) {
    const offer = (fix) => button(fix.words, () => apply(fix));
    const [first, ...rest] = plain(cause).split(/(?<=\.) /);
    const advice = h("p.text.small", remedy);
    const hasButtons = fixes.length + narrowings.length > 0;
    const isGuess = fixes.some((fix) => fix.rules || fix.values?.cameras);
    return h(
      `.stack.tight.conflict.${tone}`,
      tone === "warning" && h(".row", tag(tone)),
      h("p.text", tone === "error" ? h("b", first) : first),
      rest.length > 0 && h("p.small.text", rest.join(" ")),
      path && h("p.small", h("code", path)),
      cause.includes("no camera in common") && h("p.small", "Under Cameras, say which pictures show the same."),
      fixes.length > 0 && h(".row", fixes.map(offer)),
      isGuess && h("p.small", "That is a guess. Check it against what you know of the recordings."),
      narrowings.length > 0 && h("details", { open: !fixes.length && !cause.includes("no camera in common") }, h("summary.small", "Leave some out"), h(".row", narrowings.map(offer))),
      assumed.length > 0 && h("details.small", h("summary", `Found by supposing ${counted(assumed.length, "choice")} above`), assumed.map((words) => h("p.text", words))),
      hasButtons || / = /.test(remedy) ? h("details", h("summary.small", "As the command line says it"), advice) : advice,
      more > 0 && h("p.small", `And ${whole(more)} more of this kind.`),
    );
  }
  const isSure = is_complete && !unready.length;
  const title = conflicts.length ? `${counted(conflicts.length, "conflict")} to settle` : isSure ? "No conflicts" : "No conflicts so far";
  const gets = `The set takes ${counted(summary.episodes, "episode")} with ${counted(summary.frames, "frame")}`;
  return [
    h("h3", { id: "verdict" }, title),
    summary.episodes > 0 && h("p", gets, summary.validation_episodes > 0 && `, and holds out ${whole(summary.validation_episodes)} of them`, "."),
    !conflicts.length && is_complete && !summary.episodes && h("p.problem", "No episode is left in the set."),
    conflicts.map((conflict) => finding("error", conflict)),
    has_transforms ? h("p.small", "Its own transforms are not run here, so the checks that follow them wait for a build.") : !is_complete && conflicts.length > 0 && h("p.small", "More may show once these are settled."),
    unready.length > 0 && h("p.small.text", `Not checked yet, since a build must read them first: ${unready.slice(0, 3).join(", ")}${unready.length > 3 ? ` and ${whole(unready.length - 3)} more` : ""}.`),
    warnings.map((warning) => finding("warning", warning)),
  ];
}
