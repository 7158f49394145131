"""One HDF5 file for `inspect`: its first episode, described without decoding its pictures."""

from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from robo_assets.core.errors import FindingError
from robo_assets.core.findings import Finding
from robo_assets.episode.control import control_question
from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats import hdf5
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sources.hdf5.arrays import arrays_below
from robo_assets.sources.hdf5.episodes import FoundEpisode, find_episodes
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.unknown_layout import first_episode, likely_mapping
from robo_assets.table.inspection import Inspection, RecordedArray


def inspect_file(path: Path, name: str, settings: FileSettings) -> Inspection:
    found = Inspection(name, 0, None)
    try:
        with hdf5.open_hdf5(path) as file:
            group, part, count = first_episode(path, file)
            arrays = arrays_below(path, group)
            listed = {key: _recorded(array) for key, array in arrays.items() if array is not None}
            found = Inspection(name, count, None, part, arrays=listed)
            try:
                return _described(path, file, settings, found)
            except FindingError as failure:
                if failure.finding.rule != "hdf5_layout_unknown":
                    raise
                return replace(found, likely_mapping=likely_mapping(path, arrays))
    except FindingError as failure:
        return replace(found, findings=[failure.finding])


def _described(
    path: Path, file: hdf5.Node, settings: FileSettings, found: Inspection
) -> Inspection:
    results = list(find_episodes(path, file, settings))
    episodes = [result for result in results if isinstance(result, FoundEpisode)]
    described = episodes[0].describe()
    episode = described.episode
    values = EpisodeReader().signals(episode, *(episode.signals.keys() & {STATE, ACTION}))
    if not settings.control and (question := control_question(episode, values)):
        episode = replace(episode, lacks=episode.lacks | {"kind of action": question})
    if settings.task:
        episode = episode.with_task(settings.task)
    findings = [result for result in results if isinstance(result, Finding)]
    return replace(
        found,
        episodes=len(episodes),
        episode=episode,
        first_part=PurePosixPath(episodes[0].place).name,
        layout=described.layout.name,
        findings=[*findings, *described.steps.findings],
    )


def _recorded(array: hdf5.Node) -> RecordedArray:
    dtype = "bytes" if array.dtype.kind in "OS" else array.dtype.name
    return RecordedArray(dtype, tuple(array.shape[1:]), len(array) if array.ndim else None)
