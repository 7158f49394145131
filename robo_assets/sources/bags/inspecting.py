"""One bag for `inspect`: its topics, and what its mapping makes of them. Without a mapping, it
drafts one and tries that."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from robo_assets.core.errors import FindingError
from robo_assets.episode.record import with_folder_task
from robo_assets.formats.bags.fields import FieldError, values_at
from robo_assets.sources.bags.checking import scanned
from robo_assets.sources.bags.describing import MappedBag
from robo_assets.sources.bags.drafting import drafted_mapping
from robo_assets.sources.bags.references import followed_fields
from robo_assets.sources.bags.scanning import TopicLog
from robo_assets.sources.bags.settings import BagMapping, BagRequest
from robo_assets.sources.bags.tracks import SECOND, usual_period
from robo_assets.table.inspection import Inspection, RecordedArray, Suggestion


def inspect_bag(
    path: Path, name: str, request: BagRequest, draft: Mapping[str, Suggestion]
) -> Inspection:
    """`draft` is that of an earlier bag in its folder, if there is one."""
    found = Inspection(name, 0, None)
    try:
        bag = scanned(path, request, lambda topic: (), only_first=True)
        arrays = {topic: _recorded(log) for topic, log in sorted(bag.topics.items())}
        problems = [log.problem for log in bag.topics.values() if log.problem]
        findings = [*bag.findings, *(replace(one, severity="warning") for one in problems)]
        found = Inspection(name, 1, None, arrays=arrays, findings=findings)
        mapping = request.mapping
        if not mapping.action:
            given = {key: value for key, value in asdict(mapping).items() if value is not None}
            draft = draft or drafted_mapping(bag)
            draft = {key: one for key, one in draft.items() if key not in given}
            found = replace(found, draft=draft)
            chosen = {key: one.value for key, one in draft.items() if one.is_chosen}
            if not {"state", "action"} <= chosen.keys() | given.keys():
                return found
            drafted = msgspec.convert(chosen, BagMapping)
            mapping = replace(drafted, **given)
        return _with_episodes(found, path, replace(request, mapping=mapping))
    except FindingError as failure:
        return replace(found, findings=[*found.findings, failure.finding])


def _with_episodes(found: Inspection, path: Path, request: BagRequest) -> Inspection:
    mapping = request.mapping
    bag = scanned(path, request, partial(followed_fields, mapping))
    episodes = list(MappedBag(bag, mapping, request.definitions).episodes())
    first = next((one for one in episodes if one.episode), episodes[0])
    episode = first.episode
    if episode and isinstance(mapping.task, str):
        episode = episode.with_task(mapping.task)
    elif episode and mapping.task and not mapping.task_topic:
        episode = with_folder_task(episode, path.parent.name)
    return replace(
        found,
        episodes=len(episodes),
        episode=episode,
        first_part=first.part and f"#{first.part}",
        findings=[*found.findings, *(own for one in episodes for own in one.findings)],
    )


def _recorded(log: TopicLog) -> RecordedArray:
    period = usual_period(np.frombuffer(log.log_ns, np.int64))
    kind, shape = None, list[int]()
    if image := log.image:
        kind, shape = "depth" if image.depth else "image", [image.height, image.width]
    elif log.first_fields is not None:
        with suppress(FieldError):
            values: Collection[object] = values_at(log.first_fields, ()).values
            kind = "text" if any(isinstance(value, str) for value in values) else "vector"
            shape = [len(values)]
    rate = round(SECOND / period, 3) if period else None
    return RecordedArray(log.connection.type, tuple(filter(None, shape)), log.count, rate, kind)
