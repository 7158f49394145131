"""Plans one dataset's checks, and makes its table of their results."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from robo_assets.checks.registry import checks_version
from robo_assets.core.digest import digest
from robo_assets.core.findings import Finding, error
from robo_assets.core.manifest import EpisodeRow, Fact, Origin
from robo_assets.core.names import counted, some
from robo_assets.core.plan import Outcome, Plan, Result, Unit
from robo_assets.core.recipe import Request
from robo_assets.episode.left_out import OUTSIDE_EPISODES, holds_private_path
from robo_assets.episode.record import Episode
from robo_assets.sources.lerobot import arms
from robo_assets.sources.lerobot.check_job import CheckEpisodes
from robo_assets.sources.lerobot.check_records import CheckedEpisode
from robo_assets.sources.lerobot.earlier_checks import EarlierChecks
from robo_assets.sources.lerobot.gathering import Gathering
from robo_assets.sources.lerobot.opened import OpenedDataset
from robo_assets.sources.lerobot.placement import PlacedEpisode
from robo_assets.sources.lerobot.renumbering import with_first_hashes, with_first_names
from robo_assets.sources.lerobot.settings import LeRobotSettings
from robo_assets.table.mapping import FileMapping
from robo_assets.table.writing import with_table


def plan_episodes(request: Request[LeRobotSettings], asset: str, version: int) -> Plan:
    dataset = OpenedDataset(request)
    groups = dataset.groups()
    earlier = EarlierChecks(request, asset, version)
    units = [_unit(dataset, group, version, earlier) for group in groups]
    return Plan(units, partial(_finish, dataset, asset, groups))


def _unit(
    dataset: OpenedDataset, group: Sequence[PlacedEpisode], version: int, earlier: EarlierChecks
) -> Unit:
    rules = dataset.rules()
    witnesses = dataset.witnesses(group)
    names = {name for episode in (*group, *witnesses) for name in episode.files}
    files = {name: dataset.files[name] for name in sorted(names)}
    hashes = [file.hash for file in files.values()]
    videos = dataset.placement.videos
    key = digest(version, checks_version(), rules, videos, group, witnesses, hashes)
    # A unit that the last build has runs only under --force, which reuses nothing.
    is_new = not (dataset.request.previous and key in dataset.request.previous.units)
    known = earlier.of_files(files) if is_new else {}
    job = CheckEpisodes(dataset.path, rules, group, witnesses, known)
    return Unit(key=key, base=dataset.path, job=job, reads=list(files.values()))


def _finish(
    dataset: OpenedDataset,
    asset: str,
    groups: Sequence[Sequence[PlacedEpisode]],
    outcomes: Sequence[Outcome],
    scratch: Path,
) -> Result:
    gathering = Gathering(dataset)
    for group, outcome in zip(groups, outcomes, strict=True):
        if outcome.rejected:
            gathering.reject(group, outcome.rejected)
        else:
            gathering.add(outcome)
    units = arms.resolved(episode.units for episode in gathering.checked.values())
    episodes = [gathering.episode(listed, units) for listed in dataset.listed]
    findings = [*dataset.findings, *(finding for one in episodes for finding in one.findings)]
    rows = with_first_hashes(dataset.request, asset, [one.row for one in episodes])
    rows = with_first_names(dataset.request, asset, rows)
    summary = _summary(dataset, rows)
    if not any(one.record for one in episodes):
        summary["caveat"] = "no episode is usable"
        findings += [_none_usable(dataset, rows)] if rows else []
    records = {
        row.episode_id: one.record or Episode(metadata=dataset.fields(listed))
        for listed, row, one in zip(dataset.listed, rows, episodes, strict=True)
    }
    if unused := _unused_texts(dataset, gathering.checked.values(), records.values()):
        records = {id_: one.leaving_out(unused, OUTSIDE_EPISODES) for id_, one in records.items()}
    rows = [_as_mapped(row, records[row.episode_id], dataset.mapping) for row in rows]
    memory = msgspec.to_builtins(dataset.description)
    result = Result([], rows, findings, summary=summary, memory=memory)
    return with_table(result, dataset.request, records, _origins(dataset), scratch)


def _none_usable(dataset: OpenedDataset, rows: Sequence[EpisodeRow]) -> Finding:
    cause = f"None of its {counted(len(rows), 'episode')} is usable. The first: {rows[0].reason}"
    remedy = "Mend what its episodes' findings name, or move it out of the raw folder."
    return error("no_usable_episode", dataset.path, cause, remedy)


def _unused_texts(
    dataset: OpenedDataset, checked: Iterable[CheckedEpisode], episodes: Iterable[Episode]
) -> list[str]:
    """For each list of texts, one name for all those to which nothing that is kept points."""
    used = {("tasks", number) for episode in checked for _, number in episode.tasks}
    for stream in (stream for episode in episodes for stream in episode.streams):
        used.update((stream.text_list, int(number)) for number in stream.texts)
    in_entries = {task for listed in dataset.listed for task in listed.tasks}
    names = []
    for text_list, texts in (("tasks", dataset.tasks or {}), ("subtasks", dataset.subtasks)):
        unused = [
            f"number {number}" if holds_private_path(text) else repr(text[:60])
            for number, text in texts.items()
            if (text_list, number) not in used and text not in in_entries
        ]
        if unused:
            count = counted(len(unused), "text")
            names.append(f"{count} of the list of {text_list} ({some(unused)})")
    return names


def _origins(dataset: OpenedDataset) -> list[Origin]:
    meta = [file.path for name, file in dataset.files.items() if name.startswith("meta/")]
    origins = [Origin(None, path) for path in meta]
    for listed in dataset.listed:
        placed = dataset.placement.placed.get(listed.index)
        names = [(placed or listed).data_file, *(span.file for span in listed.videos.values())]
        episode_id = dataset.episode_id(listed.index)
        origins += [Origin(episode_id, dataset.files[n].path) for n in names if n in dataset.files]
    return origins


def _summary(dataset: OpenedDataset, episodes: Sequence[EpisodeRow]) -> dict[str, Any]:
    usable = [episode for episode in episodes if episode.status == "ok"]
    units = Counter(
        episode.facts["joint_units"] for episode in usable if "joint_units" in episode.facts
    )
    return {
        "episodes": len(usable),
        "quarantined": len(episodes) - len(usable),
        "frames": sum(episode.num_frames or 0 for episode in usable),
        "format_version": dataset.info.version,
        "robot_type": dataset.info.robot_type,
        "fps": dataset.info.fps,
        "cameras": dataset.declared_facts(0)["cameras"],
        "joint_units": dict(units),
    }


def _as_mapped(row: EpisodeRow, episode: Episode, mapping: FileMapping) -> EpisodeRow:
    """The catalog shows what a set would take."""
    if not episode.streams:
        return row
    cameras = [*(camera.name for camera in episode.cameras), *episode.broken_cameras]
    facts: dict[str, Fact] = {"robot_type": episode.robot_type, "fps": episode.fps}
    if mapping != FileMapping() or len(cameras) != row.facts["num_cameras"]:
        facts |= {"cameras": cameras, "num_cameras": len(cameras)}
    return replace(row, task=episode.task, num_frames=episode.num_steps, facts=row.facts | facts)
