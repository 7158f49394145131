"""Which two of a dataset's cameras an SO-100 set takes as `image` and `image2`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from robo_assets.core.errors import BadInput, did_you_mean
from robo_assets.core.findings import Finding, warning
from robo_assets.episode.camera_roles import likely_wrist, scene_first
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.labs.so100.index_format import CAMERAS
from robo_assets.sets.cameras import camera_names, take_cameras
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.objections import Objection
from robo_assets.sources.lerobot.settings import matches


def choose_cameras(names: Sequence[str]) -> list[str]:
    """A view of the scene, then one from the arm. A camera that has one of the names keeps it."""
    views = scene_first(names)
    others = [name for name in views if name not in ("image", "image2")]
    first = "image" if "image" in views else others.pop(0)
    return [first, "image2" if "image2" in views else likely_wrist(others)]


@dataclass
class CameraChoice:
    """Chooses once for each dataset: by the `cameras` setting, or else by the cameras' names."""

    setting: Sequence[tuple[str, Sequence[str]]]  # the first pattern that matches counts
    raw: Path
    folders: Mapping[str, str]  # of each dataset, below `raw`
    _chosen: dict[str, dict[str, str]] = field(default_factory=dict)

    def take(self, candidate: Candidate) -> Objection | None:
        dataset = candidate.dataset
        if dataset not in self._chosen:
            chosen = self._choose(dataset, camera_names(candidate.episode))
            self._chosen[dataset] = dict(zip(map(short_name, CAMERAS), chosen, strict=True))
        return take_cameras(candidate, self._chosen[dataset])

    def unused_patterns(self, folder: Path) -> Iterator[Finding]:
        for pattern, _ in self.setting:
            if not any(self._matches(pattern, dataset) for dataset in self.folders):
                cause = f"The `cameras` setting names {pattern!r}, which matches no dataset."
                yield warning("cameras_unused", folder, cause, did_you_mean(pattern, self.folders))

    def _choose(self, dataset: str, names: Sequence[str]) -> list[str]:
        pairs = (pair for pattern, pair in self.setting if self._matches(pattern, dataset))
        chosen = [short_name(name) for name in next(pairs, ())]
        for name in chosen:
            if name not in names:
                cause = f"The `cameras` setting names {name!r}, which this dataset does not have."
                path = self.raw / self.folders[dataset]
                raise BadInput("camera_unknown", path, cause, did_you_mean(name, names))
        return chosen or choose_cameras(names)

    def _matches(self, pattern: str, dataset: str) -> bool:
        return matches(pattern, dataset) or matches(pattern, self.folders[dataset])
