// The findings by rule, with each rule's worst examples, and then all of them in a table.
import { button, counted, episodeLink, h, isServed, link, ruleTitle, tag, whole } from "./dom.js";
import { listing } from "./listing.js";
import { films, traces } from "./previews.js";

const MOST_OPEN_RULES = 6;

export function findingsView({ rules, examples, all }) {
  if (!rules.length) return h("p.soft", "Nothing wrong or odd was found.");
  const list = listing("findings", all);

  function ruleCard({ rule, meaning, severity, count, episodes }, place) {
    const own = examples.filter((one) => one.rule === rule && one.severity === severity);
    const listAll = count > own.length && button(`List all ${whole(count)}`, () => list.search(`${severity} ${rule}`), "", { className: "plain" });
    const review = isServed && episodes > 0 && link("/", { finding: rule }, "Review its episodes");
    return h(
      "details.card.rule",
      { id: `rule-${rule}-${severity}`, open: severity !== "info" && place < MOST_OPEN_RULES },
      h("summary", tag(severity), h("b", ruleTitle(rule)), h("span.small", counted(count, "finding"), episodes > 0 && ` in ${counted(episodes, "episode")}`), h("p.small.text", meaning)),
      own.map(example),
      h(".example.row.small", listAll, review),
    );
  }

  return [h("p.soft", "An error kept something out of a dataset. A warning deserves a look, but dropped nothing unless it says so."), rules.map(ruleCard), list.element];
}

function example({ rule, episode_id, path, message, preview, has_place }) {
  const place = isServed && has_place && [" · ", link("/episode", { id: episode_id, finding: rule }, "Go to its frame")];
  const words = h(".text", h("code", path), h("p", message), episode_id && h("p.small", "Episode ", episodeLink(episode_id), place));
  return h(".example.stack", h(".pair", words, preview && films(preview)), preview && traces(preview));
}
