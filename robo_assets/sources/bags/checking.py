"""Reads every episode of one bag. Only jobs and `inspect` import it."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from robo_assets.checks.reading import check_episode
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sources.bags.describing import BagEpisode, MappedBag, require_mapping
from robo_assets.sources.bags.metadata import count_findings, read_metadata
from robo_assets.sources.bags.references import followed_fields
from robo_assets.sources.bags.scanning import BagLog, Interest, scan
from robo_assets.sources.bags.settings import BagMapping, BagRequest
from robo_assets.table.file_table import Checked


def check_bag(path: Path, request: BagRequest) -> Iterator[Checked | Finding]:
    mapping = request.mapping
    require_mapping(str(path), mapping)
    bag = scanned(path, request, partial(followed_fields, mapping))
    try:
        episodes = list(MappedBag(bag, mapping, request.definitions).episodes())
    except BadInput as failure:
        # That the bag was cut off may be why it lacks something.
        yield Checked(findings=[failure.finding, *bag.findings])
        return
    with closing(EpisodeReader()) as reader:
        for described in episodes:
            checked = _checked(reader, described, mapping)
            is_last = described is episodes[-1]
            yield replace(checked, findings=[*checked.findings, *(bag.findings if is_last else ())])


def scanned(
    path: Path, request: BagRequest, interest: Interest, *, only_first: bool = False
) -> BagLog:
    files, metadata_file = request.paths(path)
    metadata = read_metadata(metadata_file, files) if metadata_file else None
    if not files:
        raise BadInput("bag_metadata", path, "It has no file of messages.", "Copy the whole bag.")
    bag = scan(list(map(str, files)), request.definitions, interest, only_first=only_first)
    if metadata and metadata_file:
        count = sum(topic.count for topic in bag.topics.values())
        bag.findings += [] if bag.findings else count_findings(metadata_file, metadata, count)
        bag.metadata |= metadata.custom_data or {}
    return bag


def _checked(reader: EpisodeReader, described: BagEpisode, mapping: BagMapping) -> Checked:
    """A fault costs only its own episode."""
    part, episode, facts, findings = described
    if not episode:
        return Checked(None, facts, findings, part)
    try:
        episode, quality = check_episode(
            reader, episode, doubts_control=not mapping.control, in_threads=True
        )
    except BadInput as failure:
        return Checked(None, facts, [failure.finding, *findings], part)
    return Checked(episode, quality.facts | facts, [*findings, *quality.findings], part)
