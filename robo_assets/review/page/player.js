// Shows one step at a time. All cameras, and whatever follows `onshow`, change in the same instant.
import { fill, h } from "./dom.js";

const ASSUMED_FPS = 30;
const AHEAD_SECONDS = 2;

export class Player {
  step = 0; // the one that is wanted
  speed = 1;
  isPlaying = false;
  onshow = () => {};
  onpause = () => {};
  #shown = null;
  #fraction = 0;

  constructor(frames, signal) {
    const { cameras, num_steps, fps } = frames.recording;
    Object.assign(this, { frames, signal, last: Math.max(0, num_steps - 1), fps: fps ?? ASSUMED_FPS });
    this.screens = cameras.map(({ name }) => ({ name, canvas: h("canvas", { role: "img", ariaLabel: name }), note: h("p.text") }));
    const figures = this.screens.map(({ name, canvas, note }) => h("figure", canvas, note, h("figcaption", name)));
    const columns = cameras.length > 4 ? Math.ceil(cameras.length / 2) : cameras.length;
    this.element = h(".cameras", { style: { "--columns": columns, "--rows": cameras.length > 4 ? 2 : 1 } }, figures);
  }

  seek(step) {
    this.step = Math.max(0, Math.min(this.last, step));
    this.pause();
  }

  pause() {
    this.isPlaying = false;
    this.onpause();
  }

  // The step that the user sees, or has asked for and is about to see.
  async onScreen() {
    if (this.isPlaying && this.#shown !== null) return this.#shown;
    const { step } = this;
    while (this.#shown !== step && this.step === step && !this.signal.aborted) await new Promise(requestAnimationFrame);
    return step;
  }

  toggle() {
    if (this.isPlaying) return this.pause();
    if (this.step === this.last) this.step = 0;
    this.isPlaying = true;
    this.#shown = null;
  }

  async run() {
    let before = performance.now();
    let failure = null;
    while (!this.signal.aborted && !failure) {
      const now = await new Promise(requestAnimationFrame);
      // Time stands still while pictures are awaited, so that none goes by unseen.
      if (this.isPlaying && this.#shown === this.step) this.#advance(Math.min(now - before, 100) / 1000);
      before = now;
      const step = this.step;
      const ahead = Math.ceil(AHEAD_SECONDS * this.fps * this.speed);
      this.frames.fetchFrom(step, ahead)?.catch((cause) => (failure = cause));
      const frames = this.frames.at(step);
      this.element.classList.toggle("waiting", !frames);
      if (frames && step !== this.#shown) await this.#show(step, frames);
    }
    if (this.signal.aborted) return;
    this.pause();
    fill(this.element, h("p.problem.text", failure.message));
  }

  #advance(seconds) {
    this.#fraction += Math.max(0, seconds) * this.fps * this.speed;
    this.step = Math.min(this.last, this.step + Math.floor(this.#fraction));
    this.#fraction %= 1;
    if (this.step === this.last) this.pause();
  }

  async #show(step, frames) {
    const decode = async (src) => {
      const image = h("img", { src });
      await image.decode();
      return image;
    };
    const images = await Promise.all(frames.map(({ picture }) => picture && decode(picture)));
    this.screens.forEach(({ canvas, note }, camera) => {
      const image = images[camera];
      [canvas.width, canvas.height] = image ? [image.width, image.height] : [canvas.width, canvas.height];
      if (image) canvas.getContext("2d").drawImage(image, 0, 0);
      note.textContent = frames[camera].note ?? "";
    });
    this.#shown = step;
    this.onshow(step);
  }
}
