"""One LeRobot dataset for `inspect`: its first episode, and all that it declares."""

import glob
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.inputs import InputFiles
from robo_assets.core.recipe import Request, Scope
from robo_assets.formats.lerobot.info import read_info
from robo_assets.formats.lerobot.keys import BOOKKEEPING
from robo_assets.sources.lerobot.opened import OpenedDataset
from robo_assets.sources.lerobot.settings import LeRobotSettings
from robo_assets.sources.lerobot.without_build import first_episode
from robo_assets.table.described import unhashed
from robo_assets.table.inspection import Inspection, RecordedArray


def inspect_dataset(scope: Scope[LeRobotSettings], name: str, source: InputFiles) -> Inspection:
    request = Request(scope, name, [unhashed(source)], {}, {}, None)
    recording = scope.named(name)
    try:
        dataset = OpenedDataset(request)
    except BadInput as failure:
        return Inspection(recording, 0, None, findings=[failure.finding])
    episode, findings = first_episode(dataset)
    return Inspection(
        recording,
        len(dataset.listed),
        episode,
        layout="lerobot",
        pattern=glob.escape(recording),
        arrays={} if episode else _declared(source.path),
        findings=findings,
    )


def _declared(dataset: Path) -> dict[str, RecordedArray]:
    info = read_info(dataset, [])
    arrays = {
        key: RecordedArray("column", (vector.size,) if vector.size else (), None)
        for key, vector in info.vectors.items()
        if key not in BOOKKEEPING
    }
    arrays |= dict.fromkeys(info.videos, RecordedArray("video", (), None))
    return arrays | dict.fromkeys(info.images, RecordedArray("image", (), None))
