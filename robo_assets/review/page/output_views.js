// The views of what is made from episodes, by their addresses. output_routes.py lists the same.
import { build } from "./build.js";
import { editSet } from "./set_form.js";
import { oneSet, sets } from "./sets.js";
import { trace } from "./trace.js";

export const OUTPUT_VIEWS = { "/sets": sets, "/set": oneSet, "/set/edit": editSet, "/trace": trace, "/build": build };
