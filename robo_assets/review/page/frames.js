// An episode's pictures, fetched in runs of steps and for all cameras together.
import { get } from "./api.js";

const RUN = 10;
const KEPT_LETTERS = 150e6;

export class Frames {
  #runs = new Map();
  #letters = 0;
  #fetching = null;

  constructor(id, recording) {
    Object.assign(this, { id, recording });
  }

  static async open(id) {
    const frames = new Frames(id, await get("recording", { id }));
    frames.fetchFrom(0, 0)?.catch(() => {}); // the player asks again, and then says why
    return frames;
  }

  // One { picture }, { note } or { failure } for each camera, if they are here.
  at(step) {
    if (!this.recording.cameras.length) return [];
    return this.#runs.get(Math.floor(step / RUN))?.map((camera) => camera[step % RUN]);
  }

  forget(step) {
    this.#runs.delete(Math.floor(step / RUN));
  }

  // Fetches the first run that is missing, one at a time. Gives nothing if all are here.
  fetchFrom(step, ahead) {
    const last = Math.min(step + ahead, this.recording.num_steps - 1);
    for (let run = Math.floor(step / RUN); !this.#fetching && run * RUN <= last; run++) {
      if (!this.at(run * RUN)) this.#fetching = this.#fetch(run).finally(() => (this.#fetching = null));
    }
    return this.#fetching;
  }

  async #fetch(run) {
    const { version, cameras } = this.recording;
    const asked = { id: this.id, version, start: run * RUN, count: RUN };
    const fetched = await Promise.all(cameras.map((_, camera) => get("frames", { ...asked, camera })));
    const letters = (frames) => frames.flat().reduce((sum, frame) => sum + (frame.picture?.length ?? 0), 0);
    for (const [oldest, frames] of this.#runs) {
      if (this.#letters < KEPT_LETTERS) break;
      this.#letters -= letters(frames);
      this.#runs.delete(oldest);
    }
    this.#runs.set(run, fetched);
    this.#letters += letters(fetched);
  }
}
