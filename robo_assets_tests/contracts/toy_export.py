"""A whole new export in a format of its own: an .npz file for each episode, and a list of them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robo_assets.core.digest import digest
from robo_assets.core.plan import JobResult, Plan, Result
from robo_assets.exports.base import Export
from robo_assets.exports.lineage import camera_frames, signal_frames
from robo_assets.exports.request import EpisodeUnit
from robo_assets.exports.steps import Pictures, Signals
from robo_assets.sets.index import camera_key


@dataclass(frozen=True)
class WriteNpz:
    signals: Signals
    cameras: dict[str, Pictures]
    sizes: dict[str, tuple[int, int]]

    def run(self, folder, shared_results):
        [(arrays, _)], findings = self.signals.read(), []
        for name, camera in self.cameras.items():
            with camera.read(self.sizes[name], findings) as pictures:
                arrays[camera_key(name)] = np.stack(list(pictures))
        with open(folder / "episode", "wb") as file:
            np.savez(file, **arrays)
        return JobResult(findings=findings)


class NpzExport(Export):
    asset = "toy_npz"
    description = "A set as an .npz file for each episode."
    version = 1
    format = "json"
    entry_file = "dataset.json"

    def plan_files(self, request):
        index = request.index

        def finish(outcomes, scratch):
            written = {m.episode.id: one for m, one in zip(index.episodes, outcomes, strict=True)}
            outputs = []
            for split, members in request.shares.items():
                for number, member in enumerate(members):
                    frames = signal_frames(index, member)
                    for one in member.episode.cameras:
                        frames += camera_frames(member, one)
                    content = written[member.episode.id].files["episode"]
                    outputs.append(request.output(split, f"{number}.npz", content, frames))
                listed = {"fps": index.fps, "episodes": [member.episode.id for member in members]}
                (scratch / split).write_text(json.dumps(listed))
                outputs.append(request.output(split, self.entry_file, scratch / split))
            return Result(outputs)

        return Plan([self._unit(index, member) for member in index.episodes], finish)

    def _unit(self, index, member):
        signals = Signals.of(index, [member])
        cameras = {one.name: Pictures.of(index, member, one) for one in member.episode.cameras}
        filmed = {name: camera.content for name, camera in cameras.items()}
        return EpisodeUnit(
            episode_id=member.episode.id,
            key=digest(self.version, signals.content, filmed, index.cameras),
            base=Path(member.episode.paths[0]),
            job=WriteNpz(signals, cameras, index.cameras),
        )
