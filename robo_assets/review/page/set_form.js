// The one form that makes a set and changes it. Only the keys that the user changes are written.
import { events, get, go, post } from "./api.js";
import { startBuild } from "./build.js";
import { saved } from "./decide.js";
import { address, button, card, fill, h, link, state } from "./dom.js";
import { proposal } from "./save_set.js";
import { cameraMatching } from "./set_cameras.js";
import { verdict } from "./set_conflicts.js";
import { chosenEpisodes } from "./set_episodes.js";
import { settingFields } from "./set_fields.js";
import { unitRules } from "./set_units.js";

const QUIET_MS = 300;
const CHOOSING = ["where", "cameras", "failures", "replay"]; // these decide the episodes and their cameras
const SHOWN = [...CHOOSING, "size", "validation_share", "export", "convert", "fps", "pad_to", "pairing", "recorded_fps", "task", "trim_idle"];

export async function editSet({ main, query, signal }) {
  if (document.body.classList.contains("read-only")) return fill(main, state("This page is read-only", "So it makes and changes no set."));
  const existing = query.get("name");
  // The box takes keys before anything has loaded, or the name's letters would run as shortcuts.
  const name = h("input", { required: true, autocomplete: "off", placeholder: "mugs", value: existing ?? "" });
  const body = h(".stack", h("p.soft", "Loading…"));
  const onsubmit = async (event) => (event.preventDefault(), (await loading)());
  const naming = !existing && h("form", { onsubmit }, h("label.field.name-field", "Name", name));
  fill(main, h(".narrow.stack", h("h2.text", existing ? `Change the set ${existing}` : "A new set"), naming, body));
  name.focus();
  const loading = saved()
    .then(() => Promise.all([get("set_form", { name: existing }, signal), existing ? null : proposal(query, signal)]))
    .then(([loaded, proposed]) => form({ body, name, existing, signal, loaded, proposed }));
  await loading;
}

// Fills `body`, and gives the function that saves.
function form({ body, name, existing, signal, loaded: { table, seen, formats }, proposed }) {
  const changes = proposed?.where ? { where: proposed.where } : {};
  const value = (key) => (key in changes ? changes[key] : table[key]) ?? null;
  const id = String(Math.random());
  const draft = () => ({ name: existing ?? "", seen, changes, form: id });
  const [origin, episodes, units] = [h("p.small", proposed?.words), h(".stack.tight", h("p.soft", "Counting…")), h(".stack.tight")];
  const [outcome, problem] = [h(".stack", { ariaLive: "polite" }), h("p.problem.text.lines", { role: "alert" })];
  const build = button("Save and build", () => save(true), "", { className: "primary", disabled: true });
  let [datasets, version, timer, held, isSaving] = [[], 0, null, null, false];
  let [isChoiceDue, choices] = [true, 0];

  function change(values) {
    for (const [key, its] of Object.entries(values)) {
      if (JSON.stringify(its) === JSON.stringify(table[key] ?? null)) delete changes[key];
      else changes[key] = its;
      // A choice of cameras that is held ends with a new one, or with other episodes.
      if (CHOOSING.includes(key)) [isChoiceDue, held] = [true, null];
    }
    if ("where" in values) fill(origin);
    if ("convert" in values) showUnits();
    fill(problem);
    outdate();
    timer = setTimeout(check, QUIET_MS);
  }

  // What the panel says is no longer of the set on the screen, so its buttons must not work.
  function outdate() {
    version += 1;
    clearTimeout(timer);
    outcome.inert = build.disabled = true;
  }

  async function check() {
    const own = version;
    const report = (...contents) => own === version && ((outcome.inert = false), fill(outcome, contents));
    if (signal.aborted) return;
    if (!outcome.children.length) fill(outcome, h("h3", "Checking…"));
    try {
      if (isChoiceDue && !held) await showChoice();
      if (own !== version) return;
      if (held) return report(h("h3", "Not checked"), h("p", held));
      const answer = await post("conflicts", draft());
      report(verdict(answer, apply));
      if (own === version) build.disabled = answer.conflicts.length > 0;
    } catch (failure) {
      report(h("h3", "This cannot be checked"), h("p.problem.text", failure.message));
    }
  }

  async function showChoice() {
    const [own, showCameras] = [++choices, cameras.expect()];
    isChoiceDue = false;
    try {
      const answer = await post("chosen", draft());
      if (own !== choices) return;
      ({ datasets } = answer);
      fill(episodes, chosenEpisodes(answer));
      showCameras(answer);
      showUnits();
    } catch (failure) {
      if (own !== choices) return;
      isChoiceDue = true;
      fill(episodes, h("p.problem.text", failure.message));
      throw failure;
    }
  }

  const hashed = (where) => post("with_hashes", { where });

  async function addRules(rules) {
    outdate();
    const added = await Promise.all(rules.map(async (rule) => (rule.where ? { ...rule, where: await hashed(rule.where) } : rule)));
    change({ convert: [...(value("convert") ?? []), ...added] });
  }

  async function apply({ values, rules, condition, asks_for }) {
    if (asks_for) return fields.ask(asks_for);
    if (rules) return addRules(rules);
    if (condition) {
      outdate();
      const [where, further] = [value("where"), await hashed(condition)];
      values = { where: where ? `(${where}${where.includes("--") ? "\n" : ""}) AND ${further}` : further };
    }
    change(values);
    fields.show(Object.keys(values));
  }

  const showUnits = () => unitRules(units, value("convert") ?? [], datasets, { add: addRules, save: (rules) => change({ convert: rules.length ? rules : null }) });

  function hold(reason) {
    held = reason;
    if (!reason) return;
    outdate();
    timer = setTimeout(check, QUIET_MS);
  }

  async function save(andBuild) {
    if (isSaving || (!existing && !name.reportValidity()) || !fields.areValid()) return;
    if (held) return fill(problem, held);
    const own = existing ?? name.value.trim();
    isSaving = true;
    try {
      await post("save", { ...draft(), name: own });
    } catch (failure) {
      fill(problem, failure.message);
      return problem.scrollIntoView({ block: "nearest" });
    } finally {
      isSaving = false;
    }
    if (!signal.aborted) go(address("/set", { name: own }), { replace: true });
    events.dispatchEvent(new Event("changed"));
    if (andBuild) await startBuild(own);
  }

  const fields = settingFields(value, change, formats);
  const cameras = cameraMatching({ setting: () => value("cameras"), save: (setting) => change({ cameras: setting }), hold, signal });
  const others = Object.keys(table).filter((key) => !SHOWN.includes(key));
  const cancel = existing ? link("/set", { name: existing }, "Cancel") : link("/sets", {}, "Cancel");
  const cards = [
    card("Episodes", episodes, origin, fields.episodes),
    card("Cameras", cameras.element, fields.size),
    card("Units", units),
    card("Held-out share and exports", fields.outputs),
    h(".card.stack", fields.more, others.length > 0 && h("p.small.text", `These keys stay as robo_assets.toml has them: ${others.join(", ")}.`)),
  ];
  fill(body, h(".set-form", h(".stack", cards), h("aside.card.stack", outcome, h(".stack.tight.saving", problem, h(".row", build, button("Save", () => save(false)), cancel)))));
  showUnits();
  check();
  return () => save(false);
}
