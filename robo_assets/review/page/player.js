// Shows one step at a time. All cameras, and whatever follows `onshow`, change in the same instant.
import { button, fill, h } from "./dom.js";

const ASSUMED_FPS = 30;
const AHEAD_SECONDS = 2;
const RETRY_MS = [500, 2000, 5000];

export class Player {
  step = 0; // the one that is wanted
  speed = 1;
  isPlaying = false;
  loops = true;
  ranges = null; // the steps that are played, if not all
  onshow = () => {};
  onpause = () => {};
  #shown = null;
  #fraction = 0;
  #failures = 0; // in a row
  #retryAt = 0;

  constructor(frames, signal) {
    const { cameras, num_steps, fps } = frames.recording;
    Object.assign(this, { frames, signal, last: Math.max(0, num_steps - 1), fps: fps ?? ASSUMED_FPS });
    this.screens = cameras.map(({ name }, camera) => {
      const [canvas, note] = [h("canvas", { role: "img", ariaLabel: name }), h("p.text")];
      const figure = h("figure", { title: "Click to enlarge it, or to see all cameras again", onclick: () => this.enlarge(camera) }, canvas, note, h("figcaption", name));
      return { canvas, note, figure };
    });
    const columns = cameras.length > 4 ? Math.ceil(cameras.length / 2) : cameras.length;
    this.cameras = h(".cameras", { style: { "--columns": columns, "--rows": cameras.length > 4 ? 2 : 1 } }, this.screens.map(({ figure }) => figure));
    this.problem = h("p.problem.text", { role: "alert" });
    this.element = h("div", this.cameras, this.problem);
  }

  // The same camera again, or one that does not exist, brings all of them back.
  enlarge(camera) {
    this.screens.forEach(({ figure }, own) => figure.classList.toggle("enlarged", own === camera && !figure.matches(".enlarged")));
  }

  enlargeNext() {
    this.enlarge(this.screens.findIndex(({ figure }) => figure.matches(".enlarged")) + 1);
  }

  seek(step) {
    this.step = Math.max(0, Math.min(this.last, step));
    this.pause();
  }

  pause() {
    this.isPlaying = false;
    this.onpause();
  }

  // The step that the user sees, or has asked for and is about to see. It is null if its pictures failed to come.
  get meantStep() {
    if (this.isPlaying && this.#shown !== null) return this.#shown;
    return this.#failures > 0 && this.#shown !== this.step ? null : this.step;
  }

  toggle() {
    if (this.isPlaying) return this.pause();
    this.step = this.#playedFrom(this.step + 1) === null ? (this.#playedFrom(0) ?? 0) : this.#playedFrom(this.step);
    this.isPlaying = true;
    this.#shown = null;
  }

  async run() {
    let before = performance.now();
    while (!this.signal.aborted) {
      const now = await new Promise(requestAnimationFrame);
      // Time stands still while pictures are awaited, so that none goes by unseen.
      if (this.isPlaying && this.#shown === this.step) this.#advance(Math.min(now - before, 100) / 1000);
      before = now;
      const step = this.step;
      if (now >= this.#retryAt) this.#fetchFrom(step);
      const frames = this.frames.at(step);
      this.cameras.classList.toggle("waiting", !frames);
      if (frames && step !== this.#shown) await this.#show(step, frames);
    }
  }

  #fetchFrom(step) {
    const fetching = this.frames.fetchFrom(step, Math.ceil(AHEAD_SECONDS * this.fps * this.speed));
    if (!fetching) return;
    this.#retryAt = Infinity;
    const succeed = () => {
      [this.#failures, this.#retryAt] = [0, 0];
      fill(this.problem);
    };
    const fail = (failure) => {
      const wait = failure.isRefusal ? Infinity : (RETRY_MS[this.#failures] ?? Infinity);
      this.#failures += 1;
      this.#retryAt = performance.now() + wait;
      fill(this.problem, "The pictures did not come. ", failure.message, " ", wait < Infinity ? "Trying again…" : button("Try again", succeed));
    };
    fetching.then(succeed, fail);
  }

  // The first step from this one on that is played, or null.
  #playedFrom(step) {
    const range = (this.ranges ?? [[0, this.last + 1]]).find(([, stop]) => step < stop);
    const played = range ? Math.max(step, range[0]) : Infinity;
    return played <= this.last ? played : null;
  }

  #advance(seconds) {
    this.#fraction += Math.max(0, seconds) * this.fps * this.speed;
    for (; this.#fraction >= 1 && this.isPlaying; this.#fraction -= 1) {
      const next = this.#playedFrom(this.step + 1) ?? (this.loops ? this.#playedFrom(0) : null);
      if (next === null) this.pause();
      else this.step = next;
    }
    this.#fraction %= 1;
  }

  async #show(step, frames) {
    const decode = async (src) => {
      const image = h("img", { src });
      return image.decode().then(() => image, () => null);
    };
    const retry = (event) => {
      event.stopPropagation();
      this.frames.forget(step);
      this.#shown = null;
    };
    const images = await Promise.all(frames.map(({ picture }) => picture && decode(picture)));
    this.screens.forEach(({ canvas, note }, camera) => {
      const image = images[camera];
      const failure = frames[camera].failure ?? (frames[camera].picture && !image && "The browser could not show this picture.");
      [canvas.width, canvas.height] = image ? [image.width, image.height] : [canvas.width, canvas.height];
      if (image) canvas.getContext("2d").drawImage(image, 0, 0);
      fill(note, frames[camera].note, failure && [h("span", failure), button("Try again", retry)]);
    });
    this.#shown = step;
    this.onshow(step);
  }
}
