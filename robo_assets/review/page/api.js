// Talking to the server, and telling the user how it went.
import { address, button, h } from "./dom.js";

const NOTICE_MS = 4000;

// Fires "changed" after decisions or a build, and "progress" during one.
export const events = new EventTarget();

async function request(url, options) {
  let response;
  try {
    response = await fetch(url, options);
  } catch (failure) {
    if (failure.name === "AbortError") throw failure;
    throw new Error("The server does not answer. Start `robo-assets review` again, and reload.");
  }
  if (response.ok) return response.json();
  const unexpected = { error: "The server failed. The terminal in which it runs says why." };
  const { error } = await response.json().catch(() => unexpected);
  throw Object.assign(new Error(error), { isRefusal: response.status < 500 });
}

export const get = (route, parameters, signal) => request(address(`/api/${route}`, parameters), { signal });

export const post = (route, body = {}) =>
  request(`/api/${route}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });

// An error or a warning stays until it is dismissed.
export function notify(tone, ...contents) {
  const notices = document.getElementById("notices");
  const notice = h(`.notice.${tone}`, h("span.text", contents));
  notices.querySelector(".ok")?.remove();
  if (tone === "ok") setTimeout(() => notice.remove(), NOTICE_MS);
  else notice.append(button("Dismiss", () => notice.remove()));
  notices.append(notice);
}

export function go(url, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}
