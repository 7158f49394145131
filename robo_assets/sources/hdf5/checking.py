"""Reads every episode of one HDF5 file. Only jobs import it."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec.structs import replace

from robo_assets.checks.reading import check_episode
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.manifest import TRAJECTORY_HASH
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.formats import hdf5
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.hdf5 import side_by_side
from robo_assets.readers.replay.options import ReplayCamera
from robo_assets.sources.hdf5.attributes import SCENE, episode_metadata
from robo_assets.sources.hdf5.describing import Hdf5Episode
from robo_assets.sources.hdf5.episodes import FoundEpisode, find_episodes
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.streams import arrays_hash, without_column
from robo_assets.sources.hdf5.unwritten_rows import WrittenRows
from robo_assets.table.file_table import Checked

_UNWRITTEN = "Write the file again with only the steps that were recorded, or exclude the episode."
_IF_RECORDED = " If those values were recorded, set zeros_recorded = true for it in [hdf5.files]."


def check_file(path: Path, settings: FileSettings) -> Iterator[Checked | Finding]:
    with hdf5.open_hdf5(path) as file, closing(EpisodeReader()) as reader:
        for found in find_episodes(path, file, settings):
            if isinstance(found, Finding):
                yield found
            elif found.place:
                yield _part(reader, path, file, found)
            else:
                yield _checked(reader, found.describe())


def _part(reader: EpisodeReader, path: Path, file: hdf5.Node, found: FoundEpisode) -> Checked:
    """One of a file's several episodes. A fault costs only itself."""
    name = PurePosixPath(found.place).name
    try:
        with hdf5.decoding(path):
            checked = _checked(reader, found.describe())
            if found.is_demo:
                checked = _with_own_hash(checked, file[found.place])
    except BadInput as failure:
        checked = Checked(_metadata_alone(path, file, found.place), findings=[failure.finding])
    findings = [replace(each, cause=f"{name}: {each.cause}") for each in checked.findings]
    return Checked(checked.episode, checked.facts | found.facts, findings, name)


def _metadata_alone(path: Path, file: hdf5.Node, place: str) -> Episode | None:
    """Of a quarantined episode, so that a condition on its metadata still finds it."""
    with suppress(BadInput), hdf5.decoding(path):
        if (group := hdf5.group_at(path, file, place)) is not None:
            return Episode(metadata=episode_metadata(path, group, []))
    return None


def _with_own_hash(checked: Checked, demo: hdf5.Node) -> Checked:
    """Of its own content, not its file's: a demo that is added to the file changes no other."""
    assert checked.episode
    model = str(demo.attrs.get(SCENE)).encode(errors="replace")
    pictures = [camera.content_hash for camera in checked.episode.cameras]
    content_hash = digest(checked.facts[TRAJECTORY_HASH], pictures, model)
    return replace(checked, episode=replace(checked.episode, content_hash=content_hash))


def _checked(reader: EpisodeReader, described: Hdf5Episode) -> Checked:
    steps = described.steps
    path, file = steps.path, steps.group.file
    # A dataset that is read for two streams would be reported twice.
    episode, findings = described.episode, list(dict.fromkeys(steps.findings))
    zeros_recorded = bool(steps.settings.zeros_recorded)
    written = WrittenRows(path, file, episode, _UNWRITTEN, _IF_RECORDED, zeros_recorded)
    episode = _with_readable_columns(written, episode, findings)
    signals = episode.signals
    replayed = [camera for camera in episode.cameras if camera.is_rendered]
    if replayed:
        written.require_states(f"{replayed[0].options(ReplayCamera).demo}/states")

    # No check looks at the further columns, which have just been read.
    episode = episode.with_signals(signals[name] for name in (ACTION, STATE) if name in signals)
    episode, quality = check_episode(
        reader,
        _with_written_cameras(written, episode, findings),
        simulated=described.layout.simulated,
        doubts_control=not steps.settings.control,
    )
    trajectory = arrays_hash(*(hdf5.array_at(path, file, name) for name in described.trajectory))
    facts: dict[str, Any] = quality.facts | {
        **described.facts,
        "layout": described.layout.name,
        TRAJECTORY_HASH: trajectory,
    }
    episode = replace(episode, streams=[*signals.values(), *(replayed or episode.cameras)])
    return Checked(episode, facts, findings + quality.findings)


def _with_readable_columns(
    written: WrittenRows, episode: Episode, findings: list[Finding]
) -> Episode:
    """A fault in the state or the action costs the episode, and in another column only that."""
    signals = episode.signals
    for name, signal in episode.signals.items():
        try:
            with hdf5.decoding(signal.path):
                written.require_signal(signal)
                if name not in (STATE, ACTION):
                    side_by_side(written.file, signal, slice(None))
        except BadInput as failure:
            if name in (STATE, ACTION):
                raise
            findings.append(without_column(name, failure.finding))
            episode = episode.leaving_out(signal.recorded_as, left_out.DAMAGED)
            del signals[name]
    return episode.with_signals(signals.values())


def _with_written_cameras(
    written: WrittenRows, episode: Episode, findings: list[Finding]
) -> Episode:
    """Without replayed ones, too."""
    cameras, broken = [], dict(episode.broken_cameras)
    for camera in (camera for camera in episode.cameras if not camera.is_rendered):
        try:
            with hdf5.decoding(camera.path):
                written.require_camera(camera)
            cameras.append(camera)
        except BadInput as failure:
            broken[camera.name] = failure.finding.cause
            findings.append(replace(failure.finding, camera=camera.name))
    return replace(episode.with_cameras(cameras), broken_cameras=broken)
