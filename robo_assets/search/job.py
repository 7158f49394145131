"""What a worker does for one episode."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robo_assets.core.plan import JobResult
from robo_assets.exports.steps import Pictures
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.search.encoder import encoder_of
from robo_assets.search.model import Model

VECTORS = "vectors"  # the unit's one file, in numpy's format


@dataclass(frozen=True)
class EmbedEpisode:
    """Writes a vector for each of these steps of each camera, in their order."""

    model: Model
    cameras: Sequence[Pictures]

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        encoder, vectors = encoder_of(self.model), []
        for shown in self.cameras:
            with shown.verifying(), closing(EpisodeReader()) as reader:
                pictures = [reader.picture(shown.camera, at) for at in shown.positions]
            vectors.append(encoder.pictures(pictures))
        with (folder / VECTORS).open("wb") as file:
            np.save(file, np.concatenate(vectors))
        return JobResult()
