"""Reads every episode of one HDF5 file. Only jobs import it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec.structs import replace

from robo_assets.checks.description import require_finite
from robo_assets.checks.reading import check_episode
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.manifest import TRAJECTORY_HASH, Fact
from robo_assets.core.names import some
from robo_assets.episode.grippers import as_deltas
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.formats import hdf5
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.replay.options import ReplayCamera
from robo_assets.sources.hdf5.aloha import aloha_episode
from robo_assets.sources.hdf5.attributes import episode_metadata
from robo_assets.sources.hdf5.isaac_lab import is_isaac_lab, isaac_lab_episode
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.maniskill import ManiSkillFile, is_maniskill
from robo_assets.sources.hdf5.mapped import (
    arrays_beside,
    episode_groups,
    mapped_episode,
    unmapped_arrays,
)
from robo_assets.sources.hdf5.robomimic import DemoFile
from robo_assets.sources.hdf5.robomind import robomind_layout
from robo_assets.sources.hdf5.robotwin import robotwin_layout
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.sources.hdf5.streams import Hdf5Episode, Steps, arrays_hash, without_column
from robo_assets.sources.hdf5.unknown_layout import unknown_layout
from robo_assets.sources.hdf5.unwritten_rows import WrittenRows
from robo_assets.table.file_table import Checked

_DEMO_NAME = re.compile(r"demo_([0-9]{1,18})")
_UNWRITTEN = "Write the file again with only the steps that were recorded, or exclude the episode."
_IF_RECORDED = " If those values were recorded, set zeros_recorded = true for it in [hdf5.files]."


def check_file(path: Path, settings: FileSettings) -> Iterator[Checked | Finding]:
    with hdf5.open_hdf5(path) as file, closing(EpisodeReader()) as reader:
        data = hdf5.group_at(path, file, "data")
        if _is_aloha(path, file):
            yield _checked(reader, path, file, aloha_episode(path, file, settings), settings)
        elif any(map(_DEMO_NAME.fullmatch, hdf5.members(data))):
            yield from _demos(reader, DemoFile(path, data), settings)
        elif is_maniskill(path, file):
            described_in = ManiSkillFile(path)
            yield from described_in.findings
            layout_of = partial(described_in.layout, needs_rate=not settings.fps)
            yield from _mapped(reader, path, file, settings, layout_of)
        elif (
            known := robotwin_layout(path, file) or robomind_layout(path, file)
        ) or settings.action:
            yield from _mapped(reader, path, file, settings, lambda *_: known or Layout())
        elif data is not None and not hdf5.members(data):
            cause = "Its `data` holds nothing, and no group named like demo_7."
            raise BadInput("not_demos", path, cause, "Write it again, or move it away.")
        else:
            raise unknown_layout(path, file)


def _is_aloha(path: Path, file: hdf5.Node) -> bool:
    has_names = {"action", "observations"} <= set(hdf5.members(file))
    return has_names and hdf5.group_at(path, file, "action") is None


def _mapped(
    reader: EpisodeReader,
    path: Path,
    file: hdf5.Node,
    settings: FileSettings,
    layout_of: Callable[[hdf5.Node, int], Layout],
) -> Iterator[Checked | Finding]:
    """`layout_of` takes an episode's group and its number."""
    unmapped: set[str] = set()

    def check(place: str, number: int) -> Checked:
        if (group := hdf5.group_at(path, file, place)) is None:
            cause, remedy = "It is not a group.", "Write the file again, or exclude the episode."
            raise BadInput("demo_without_actions", path, cause, remedy)
        layout = layout_of(group, number)
        steps = Steps(path, group, place, layout.completing(settings), layout.has_final_observation)
        described = mapped_episode(steps, layout)
        unmapped.update(unmapped_arrays(steps, described.episode))
        return _checked(reader, path, group, described, steps.settings)

    folder, episodes = episode_groups(path, file)
    if not episodes:
        yield check("", 0)
    for name, number in episodes.items():
        place = f"{folder}/{name}/".lstrip("/")
        yield _part(path, file, place, partial(check, place, number), {"episode_index": number})
    if episodes:
        unmapped.update(arrays_beside(path, file, folder, episodes, settings))
    if unmapped:
        cause = f"Nothing maps {some(sorted(unmapped), 20)}, so they are left out."
        remedy = "Name them in `cameras`, `columns` or `ignore` for this file in [hdf5.files]."
        yield warning("arrays_unmapped", path, cause, remedy)


def _demos(
    reader: EpisodeReader, file: DemoFile, settings: FileSettings
) -> Iterator[Checked | Finding]:
    members = hdf5.members(file.data)
    names = sorted(filter(_DEMO_NAME.fullmatch, members), key=lambda name: int(name[5:]))
    if others := sorted(set(members) - set(names)):
        cause = f"`data` holds {some(others)}, not named like demo_7 and so left out."
        yield warning("not_a_demo", file.path, cause, "Rename or delete them.")
    masks: dict[str, list[str]] = {}
    try:
        with hdf5.decoding(file.path):
            masks = _masks(file)
    except BadInput as failure:
        yield without_column("the fact `masks`", failure.finding)
    for name in names:
        facts: dict[str, Fact] = {"episode_index": int(name[5:]), "masks": masks.get(name, [])}
        check = partial(_demo, reader, file, name, settings)
        yield _part(file.path, file.data, name, check, facts)


def _part(
    path: Path, parent: hdf5.Node, place: str, check: Callable[[], Checked], facts: dict[str, Fact]
) -> Checked:
    """One of a file's several episodes, at `place` below `parent`. A fault costs only itself."""
    name = PurePosixPath(place).name
    try:
        with hdf5.decoding(path):
            checked = check()
    except BadInput as failure:
        checked = Checked(_metadata_alone(path, parent, place), findings=[failure.finding])
    findings = [replace(each, cause=f"{name}: {each.cause}") for each in checked.findings]
    return Checked(checked.episode, checked.facts | facts, findings, name)


def _metadata_alone(path: Path, parent: hdf5.Node, place: str) -> Episode | None:
    """Of a quarantined episode, so that a condition on its metadata still finds it."""
    with suppress(BadInput), hdf5.decoding(path):
        if (group := hdf5.group_at(path, parent, place)) is not None:
            return Episode(metadata=episode_metadata(path, group, []))
    return None


def _masks(file: DemoFile) -> dict[str, list[str]]:
    """For each demo, the lists in `mask/` that name it."""
    masks = defaultdict(list)
    group = hdf5.group_at(file.path, file.data.file, "mask")
    for mask in hdf5.members(group):
        listed = hdf5.array_at(file.path, group, mask)
        for name in () if listed is None else listed.ravel().tolist():
            masks[name.decode(errors="replace") if isinstance(name, bytes) else str(name)].append(
                mask
            )
    return masks


def _demo(reader: EpisodeReader, file: DemoFile, name: str, settings: FileSettings) -> Checked:
    if is_isaac_lab(file, name):
        described = isaac_lab_episode(file, name, settings)
    elif settings.action and not file.is_robomimic(name):
        described = mapped_episode(file.steps(name, Layout().completing(settings)), Layout())
    else:
        described = file.describe(name, settings)
    checked = _checked(reader, file.path, file.data[name], described, settings)
    assert checked.episode
    # Its own content, not its file's: a demo that is added to the file changes no other.
    model = str(file.data[name].attrs.get("model_file")).encode(errors="replace")
    pictures = [camera.content_hash for camera in checked.episode.cameras]
    content_hash = digest(checked.facts[TRAJECTORY_HASH], pictures, model)
    # LIBERO's environments are scenes, each with many tasks.
    task = checked.episode.task or ("" if described.layout == "libero" else file.environment_name)
    return replace(checked, episode=replace(checked.episode, task=task, content_hash=content_hash))


def _checked(
    reader: EpisodeReader,
    path: Path,
    group: hdf5.Node,
    described: Hdf5Episode,
    settings: FileSettings,
) -> Checked:
    """`group` holds the episode: it is a demo's, or the whole file."""
    file = group.file
    # A dataset that is read for two streams would be reported twice.
    episode, findings = described.episode, list(dict.fromkeys(described.findings))
    action = episode.signals[ACTION]
    if settings.control == "delta":
        action = as_deltas(action)
    elif settings.control:
        action = replace(action, control=settings.control, absolute_parts=())
    episode = episode.with_signals((episode.signals | {ACTION: action}).values())
    metadata = episode.metadata | episode_metadata(path, group, findings)
    episode = replace(episode, fps=settings.fps or episode.fps, metadata=metadata)
    written = WrittenRows(
        path, file, episode, _UNWRITTEN, _IF_RECORDED, bool(settings.zeros_recorded)
    )
    episode = _with_readable_columns(reader, written, episode, findings)
    replayed = [camera for camera in episode.cameras if camera.is_rendered]
    if replayed:
        written.require_states(f"{replayed[0].options(ReplayCamera).demo}/states")
    episode, quality = check_episode(
        reader, _with_written_cameras(written, episode, findings), simulated=described.simulated
    )
    trajectory = arrays_hash(*(hdf5.array_at(path, file, name) for name in described.trajectory))
    facts: dict[str, Any] = quality.facts | {
        **described.facts,
        "layout": described.layout,
        "assumed": sorted(described.assumed),
        TRAJECTORY_HASH: trajectory,
    }
    episode = episode.with_cameras(replayed or episode.cameras)
    return Checked(episode, facts, findings + quality.findings)


def _with_readable_columns(
    reader: EpisodeReader, written: WrittenRows, episode: Episode, findings: list[Finding]
) -> Episode:
    """A fault in the state or the action costs the episode, and in another column only that."""
    signals, unread = dict(episode.signals), list(episode.unread_columns)
    for name, signal in episode.signals.items():
        try:
            with hdf5.decoding(signal.path):
                written.require_signal(name)
            require_finite(signal, reader.signals(episode, name)[name])
        except BadInput as failure:
            if name in (STATE, ACTION):
                raise
            findings.append(without_column(name, failure.finding))
            unread.append(name)
            del signals[name]
    return replace(episode.with_signals(signals.values()), unread_columns=unread)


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
