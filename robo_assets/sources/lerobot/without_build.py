"""Checks a dataset's episodes in this process, for `read` and `inspect`."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode.record import Episode
from robo_assets.formats.lerobot.info import INFO_FILE
from robo_assets.sources.lerobot.check_job import CheckEpisodes
from robo_assets.sources.lerobot.gathering import Gathering
from robo_assets.sources.lerobot.opened import OpenedDataset
from robo_assets.table.described import Described, require_unchanged


def each_episode(dataset: OpenedDataset) -> Iterator[Described | Finding]:
    """Each is checked when it is asked for."""
    yield from dataset.findings
    placed, gathering = dataset.placement.placed, Gathering(dataset)
    # Episodes that share a video are checked together, as each job reads all of its packets.
    groups = dataset.groups() if dataset.info.packed else [[one] for one in placed.values()]
    unchecked = {one.index: group for group in groups for one in group}
    for listed in dataset.listed:
        if group := unchecked.get(listed.index):
            job = CheckEpisodes(dataset.path, dataset.rules(), group, dataset.witnesses(group))
            _check(dataset, job, gathering)
            for one in group:
                del unchecked[one.index]
        row, record, findings = gathering.episode(listed, {})
        yield Described(row.episode_id, record, findings)


def first_episode(dataset: OpenedDataset) -> tuple[Episode | None, list[Finding]]:
    """The first that has its files, checked by its keyframes."""
    placed, gathering = dataset.placement.placed, Gathering(dataset)
    findings = [*dataset.findings, *islice(dataset.placement.problems.values(), 1)]
    listed = next((one for one in dataset.listed if one.index in placed), None)
    if listed is None:
        return None, findings
    rules = replace(dataset.rules(), every_frame=False)
    _check(dataset, CheckEpisodes(dataset.path, rules, [placed[listed.index]]), gathering)
    _, record, own = gathering.episode(listed, {})
    return record, [*findings, *own]


def _check(dataset: OpenedDataset, job: CheckEpisodes, gathering: Gathering) -> None:
    names = {INFO_FILE, *(name for one in job.episodes for name in one.files)}
    try:
        require_unchanged(dataset.files[name] for name in sorted(names))
        gathering.add(job.run(dataset.path, ()))
    except BadInput as failure:
        gathering.reject(job.episodes, failure.finding)
