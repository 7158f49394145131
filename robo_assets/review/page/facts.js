// Beside the player: an episode's state, its findings, and the sets and outputs that hold it.
import { button, counted, duration, h, link, number, ruleTitle, tag } from "./dom.js";
import { leftOutWords } from "./set_episodes.js";

const SCORES = {
  jitter: (value) => `jitter ${number(value)}`,
  action_lag_s: (value) => `lag ${number(1000 * value)} ms`,
  tracking_error: (value) => `tracking error ${number(100 * value)}%`,
  pause_share: (value) => `pauses ${number(100 * value)}%`,
  outlier: (value) => `outlier ${number(value)}`,
};

export function facts(episode, recording, { seek, unlabel }) {
  const section = (title, rows, none) => h("section.stack.tight", { ariaLabel: title }, h("h4", title), rows.length ? rows : h("p.small", none));
  const labelTag = ([key, value]) => {
    const remove = button("×", () => unlabel(key), "", { className: "decides", ariaLabel: `Remove the label ${key}` });
    return tag("edited", [`${key}=${value}`, remove]);
  };
  const finding = ({ severity, rule, message, path, span, is_trimmed }) =>
    h(
      ".finding",
      h(".row", tag(is_trimmed ? "info" : severity, ruleTitle(rule)), is_trimmed && h("span.small", "the trim deals with it"), span && button(`Go to step ${span[0]}`, () => seek(span[0]), "", { className: "plain" })),
      h("p.text", message),
      h("code.small", path),
    );
  const membership = ({ set_name, asset, reason, split, first_step, num_steps }) =>
    h(
      "p.text",
      link("/set", { asset, name: set_name }, set_name),
      h("span.small", reason ? ` leaves it out: ${leftOutWords(reason)}` : ` ${split === "train" ? "trains on" : "holds out"} ${counted(num_steps, "step")}${first_step ? ` from step ${first_step}` : ""}`),
    );
  const holder = ({ asset, partition_key, snapshot, frames, files }) =>
    h(
      "details.holder",
      h("summary.text", snapshot && tag("info", `snapshot ${snapshot}`), ` ${asset} `, h("span.small", partition_key, frames && `, ${counted(frames, "frame")}`)),
      files.map(({ path, frame }) => h("p", link("/trace", { path, frame }, h("code", path)))),
    );
  const size = [...new Set([episode.source, episode.robot_type]), episode.duration_s && duration(episode.duration_s)];
  const scores = Object.entries(SCORES).flatMap(([name, worded]) => (episode[name] === null ? [] : [worded(episode[name])]));
  return [
    h(
      "section.stack.tight",
      h(".row", tag(episode.status), episode.is_seen && tag("info", "seen"), episode.seen.wording && tag("edited", "reworded"), Object.entries(episode.seen.labels ?? {}).map(labelTag), h("span.small", size.filter(Boolean).join(" · "))),
      episode.reason && h("p.text", { id: "reason" }, episode.reason),
      scores.length > 0 && h("p.small", { id: "scores" }, scores.join(" · ")),
      recording.notes.map((note) => h("p.problem.text", note)),
    ),
    section("Findings", episode.findings.map(finding), "Nothing wrong or odd was found."),
    episode.sets.length > 0 && section("Sets, as last built", episode.sets.map(membership)),
    section("Outputs and snapshots that hold it", episode.holders.map(holder), "None."),
  ];
}
