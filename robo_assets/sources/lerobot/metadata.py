"""Reads all of a dataset's metadata, and tells of every part that is unusable."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.formats.lerobot.defects import Defects
from robo_assets.formats.lerobot.info import DatasetInfo, read_info, read_version
from robo_assets.formats.lerobot.lists import ListedEpisode, check_lists, read_episodes, read_tasks
from robo_assets.sources.lerobot.misnamed_folders import misnamed_folder


class Metadata(NamedTuple):
    info: DatasetInfo
    episodes: list[ListedEpisode]
    tasks: dict[int, str] | None


def read_metadata(dataset: Path, findings: list[Finding]) -> Metadata:
    """Raises BadInput, with all that is wrong in meta/, if no episode can be looked for."""
    defects = Defects(dataset)
    with defects.noting():
        info = read_info(dataset, findings)
        episodes = read_episodes(dataset, info, findings)
        tasks = read_tasks(dataset, info, findings)
    if defects.found:
        folder = dataset / "meta"
        with suppress(BadInput):  # without a version, nothing says which lists there should be
            packed = read_version(dataset) == "v3.0"
            others = check_lists(dataset, packed=packed)
            defects.found += [defect for defect in others if defect not in defects.found]
            folder = folder / "episodes" if packed else folder
        if misnamed := misnamed_folder(folder, in_use=[dataset / "data"]):
            defects.found.append(misnamed)
    defects.raise_any()
    return Metadata(info, episodes, tasks)
