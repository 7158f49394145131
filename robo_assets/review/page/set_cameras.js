// Shows the cameras of each group of episodes, and lets the user say which of the set's each is.
import { get, post } from "./api.js";
import { dialog } from "./decide.js";
import { button, fill, h, rememberFocus, tag, whole } from "./dom.js";

const USUAL = ["scene", "wrist"];
const ANOTHER = "?"; // no camera can be called so
const FIRST_GROUPS = 12;

// `save` gets the new setting. `hold` is told while the choice on the screen is not yet a setting.
export function cameraMatching({ setting, save, hold, signal }) {
  const [heading, list, problem, notes] = [h("p.text"), h(".stack"), h("p.problem.text", { role: "alert" }), h("p.small.text")];
  const pictures = new Map(); // by episode and camera, so that none is loaded twice
  let [cameras, groups, shown, asked] = [[], [], FIRST_GROUPS, 0];

  function picture(id, name) {
    const key = JSON.stringify([id, name]);
    if (!pictures.has(key)) {
      const box = h(".thumbnail");
      const show = ({ picture, note, message }) => fill(box, picture ? h("img", { src: picture, alt: `${name} of ${id}` }) : h("span.small.text", note ?? message));
      get("picture", { id, name }, signal).then(show, show);
      pictures.set(key, box);
    }
    return pictures.get(key);
  }

  async function choose(group, name, camera) {
    if (camera === ANOTHER) {
      const input = h("input", { name: "name", required: true, autocomplete: "off", pattern: "[\\p{L}\\p{N}_][\\p{L}\\p{N}_\\-]{0,63}", title: "Letters, digits, _ and -" });
      camera = (await dialog("Name the camera", h("label", "Its name in the set", input), "Name it"))?.name;
      if (!camera) return draw();
    }
    const others = Object.entries(group.chosen).filter(([ours, theirs]) => theirs !== name && ours !== camera);
    group.chosen = Object.fromEntries(camera ? [...others, [camera, name]] : others);
    // A new scene comes first, as trainers expect. The order is otherwise the user's.
    const isNewScene = camera === "scene" && !cameras.includes(camera);
    cameras = [...new Set(isNewScene ? [camera, ...cameras] : [...cameras, camera])].filter((ours) => groups.some(({ chosen }) => Object.hasOwn(chosen, ours)));
    const own = ++asked;
    hold("The cameras are being matched.");
    draw();
    try {
      const choice = groups.map(({ names, depth, chosen, words }) => ({ names, depth, chosen, words }));
      const answer = await post("match", { cameras, groups: choice, before: setting() });
      if (own !== asked) return;
      fill(problem);
      fill(notes, answer.notes.join(" "));
      save(Object.fromEntries(answer.cameras));
    } catch (failure) {
      if (own !== asked) return;
      fill(problem, failure.message);
      hold("The cameras cannot be matched as they are chosen.");
    }
  }

  function groupView(group, number) {
    const lacking = cameras.filter((camera) => !Object.hasOwn(group.chosen, camera));
    function column(name, at) {
      const own = Object.keys(group.chosen).find((camera) => group.chosen[camera] === name) ?? "";
      const offered = [...new Set([...cameras, ...USUAL, ...(/^\w[\w-]{0,63}$/.test(name) ? [name] : [])])];
      const options = [["", "Not used"], ...offered.map((camera) => [camera, camera]), [ANOTHER, "Another name…"]];
      const onchange = (event) => choose(group, name, event.target.value);
      const select = h("select", { id: `camera-${number}-${at}`, ariaLabel: `${name} in ${group.words}`, onchange }, options.map(([value, text]) => h("option", { value, selected: value === own }, text)));
      const example = ([dataset, id]) => [picture(id, name), group.datasets > 1 && h("span.small.clipped.tail", h("bdi", dataset))];
      return h(`.stack.tight.camera${own ? ".used" : ""}`, h("code.clipped", { title: name }, name), group.examples.map(example), select);
    }
    return h(
      "section.stack.tight.camera-group",
      h(".row", h("span.text", group.words), lacking.length > 0 && tag("warning", `left out: no ${lacking.join(" and no ")}`)),
      group.names.length ? h(".camera-row", group.names.map(column)) : h("p.small", "They have no camera."),
      group.datasets > group.examples.length && h("p.small", `Pictures of ${group.examples.length} of these ${whole(group.datasets)} datasets.`),
    );
  }

  function draw() {
    const restoreFocus = rememberFocus();
    const none = setting() ? "The set has no pictures." : "These episodes have no camera's name in common. Say which cameras show the same.";
    fill(heading, groups.length > 0 && (cameras.length ? ["The set's cameras: ", h("b", cameras.join(", "))] : none));
    const rest = groups.length - shown;
    fill(list, groups.slice(0, shown).map(groupView), rest > 0 && h(".row", button(`Show more of the ${whole(rest)} other groups`, () => ((shown += FIRST_GROUPS), draw()))));
    restoreFocus();
  }

  return {
    element: h(".stack", heading, problem, notes, list),
    // Gives a function that shows what a build would take, unless the user has chosen meanwhile.
    expect() {
      const own = ++asked;
      return (answer) => {
        if (own !== asked) return;
        ({ cameras, groups } = answer);
        fill(problem);
        hold(null);
        draw();
      };
    },
  };
}
