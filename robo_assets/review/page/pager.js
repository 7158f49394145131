// Links to the pages before and after, of a list that the server divides.
import { address, changed, h, whole } from "./dom.js";

export function pager(path, { page, page_size, count }, filter) {
  const pages = Math.ceil(count / page_size);
  const to = (number, text) => h("a.button", { href: address(path, changed(filter, { page: number })) }, text);
  const place = h("span.soft", `Page ${whole(page)} of ${whole(pages)}`);
  return pages > 1 && h(".row.middle", page > 1 && to(page - 1, "← Previous"), place, page < pages && to(page + 1, "Next →"));
}
