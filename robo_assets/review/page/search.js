// The boxes above the list: one for words or for what the pictures show, and one for a SQL condition.
import { button, h } from "./dom.js";

// `refine` changes parameters of the list's address.
export function searchBoxes(query, refine) {
  const canSearchPictures = document.body.classList.contains("searches-pictures");
  const box = h("input", {
    id: "search",
    type: "search",
    value: query.get("pictures") ?? query.get("words") ?? "",
    placeholder: "Words of an id, a task, a robot or a label",
    ariaLabel: "Search",
    autocapitalize: "off",
  });
  const anew = { words: null, pictures: null, like: null, top: null, sort: query.get("sort") === "match" ? null : query.get("sort") };
  const typed = () => box.value.trim() || null;
  const byWords = () => refine({ ...anew, words: typed() });
  const byPictures = () => refine({ ...anew, pictures: typed(), sort: null });
  const submitting = (act) => ({ onsubmit: (event) => (event.preventDefault(), act()) });
  const inPictures = canSearchPictures && button("In pictures", byPictures, "", { title: "Find episodes whose pictures show this scene or thing" });
  const sql = h("input", {
    id: "where",
    type: "search",
    value: query.get("where") ?? "",
    placeholder: "Such as: jitter > 0.8 AND task ILIKE '%mug%'",
    ariaLabel: "SQL condition",
    spellcheck: false,
    autocapitalize: "off",
  });
  const condition = h("form.search.sql", { hidden: !query.has("where"), ...submitting(() => refine({ where: sql.value.trim() || null })) }, sql, h("button", "Apply"));
  const showCondition = button("SQL", () => ((condition.hidden = false), sql.focus()), "", { title: "Narrow the list by a SQL condition" });
  const words = h("form.search", submitting(query.has("pictures") ? byPictures : byWords), box, button("Search", byWords), inPictures, showCondition);
  return { box, words, condition };
}
