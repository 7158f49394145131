"""Turns a recipe's result into a draft: a manifest, and where each file's bytes are."""

import os
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from robo_assets.checks.runner import check_partition
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info
from robo_assets.core.home import Home
from robo_assets.core.inputs import Input
from robo_assets.core.manifest import (
    Fingerprint,
    InputRecord,
    Manifest,
    Origin,
    OutputFile,
    StoredFile,
    UnitRecord,
    packed,
)
from robo_assets.core.names import counted
from robo_assets.core.plan import Output, Result
from robo_assets.records.integrity import intact_files
from robo_assets.records.publish import Draft, kept_unit_file
from robo_assets.records.staging import stored

_LONGEST_NAME_BYTES = 255


def new_manifest(asset: str, key: str, fingerprint: Fingerprint, **fields: Any) -> Manifest:
    return Manifest(
        materialization_id=uuid.uuid4().hex,
        asset=asset,
        partition_key=key,
        run_id="",  # the commit fills in this and the time
        finished_at="",
        data_version="",
        fingerprint=fingerprint,
        **fields,
    )


def retirement(home: Home, previous: Manifest, folder: Path) -> Draft:
    """The draft that ends a partition and removes its files, if they are in `folder`."""
    manifest = new_manifest(
        previous.asset,
        previous.partition_key,
        replace(previous.fingerprint, folder=home.relative(folder)),
        retired=True,
    )
    return Draft(manifest, previous, {}, intact=intact_files(home, previous))


def draft(
    home: Home,
    started: Manifest,
    result: Result,
    units: Mapping[str, UnitRecord],
    previous: Manifest | None,
    intact: Mapping[str, StoredFile],
) -> Draft:
    """`started` lacks what `result` and `units` add. Their files have absolute paths."""
    unit_outputs = {file.path: file for unit in units.values() for file in unit.files.values()}
    folder = home.absolute(started.fingerprint.folder)
    contents: dict[str, Path] = {}
    placed: dict[str, StoredFile] = {}

    def place(content: Path, target: Path) -> StoredFile:
        file = unit_outputs.get(str(content)) or stored(content)
        name = home.relative(target)
        if (same := intact.get(name)) and same.hash == file.hash:
            file, contents[name] = same, target
        else:
            file, contents[name] = replace(file, path=name), content
        placed.setdefault(str(content), file)
        return file

    targets = _targets(folder, result.outputs)
    files = [
        _traced(home, place(output.content, target), output)
        for output, target in zip(result.outputs, targets, strict=True)
    ]
    recorded_units = {}
    for key, unit in units.items():
        if key in result.packed_units:
            content, data = result.packed_units[key]
            holder = dict.fromkeys(unit.files, placed[str(content)])
            recorded_units[key] = replace(unit, packed_data=packed(data), files=holder)
            continue
        for name, file in unit.files.items():
            if file.path not in placed:
                kept = kept_unit_file(home, started.asset, started.partition_key, f"{key}-{name}")
                place(Path(file.path), kept)
        unit_files = {name: placed[file.path] for name, file in unit.files.items()}
        recorded_units[key] = replace(unit, files=unit_files)
    memory = _as_stored(result.memory)
    hashes = [
        (output.name, file.file.hash) for output, file in zip(result.outputs, files, strict=True)
    ]
    manifest = replace(
        started,
        data_version=digest(hashes, memory),
        files=files,
        units=recorded_units,
        shards=list(result.shards),
        layout=result.layout,
        summary=_as_stored(result.summary),
        memory=memory,
        set_entries=list(result.set_entries),
        unchosen_tables=list(result.unchosen_tables),
    )
    entries = [
        file.file.path for output, file in zip(result.outputs, files, strict=True) if output.entry
    ]
    return Draft(manifest, previous, contents, frozenset(entries), intact)


def _targets(folder: Path, outputs: Sequence[Output]) -> list[Path]:
    """No name from a recording may place a file outside its folder, or on another's name."""
    seen: set[str] = set()
    for output in outputs:
        parts = output.name.split("/")
        too_long = any(len(os.fsencode(part)) > _LONGEST_NAME_BYTES for part in parts)
        if too_long or output.name in seen or {"", ".", ".."} & set(parts) or "\0" in output.name:
            raise BadInput(
                "output_name",
                folder,
                f"No output can be named {output.name!r}: it is too long, taken or not a name.",
                "Give the task or object a shorter, plainer name.",
            )
        seen.add(output.name)
    return [folder / output.name for output in outputs]


def _traced(home: Home, file: StoredFile, output: Output) -> OutputFile:
    frames = [
        replace(frame, source_path=home.relative(frame.source_path)) for frame in output.frames
    ]
    origins = [Origin(origin.episode_id, home.relative(origin.path)) for origin in output.origins]
    origins += [Origin(frame.episode_id, frame.source_path) for frame in frames]
    return OutputFile(file, packed(list(dict.fromkeys(origins))), packed(frames))


def _as_stored(values: Mapping[str, Any]) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(dict(values)), type=dict[str, Any])


def recorded_inputs(home: Home, inputs: Sequence[Input]) -> list[InputRecord]:
    return [
        InputRecord(
            source.id,
            home.relative(source.path),
            source.content_hash,
            [(home.relative(file.path), file.stamp.size, file.hash) for file in source.files],
        )
        for source in inputs
    ]


def common_findings(result: Result, previous: Manifest | None, folder: Path) -> list[Finding]:
    """What every pipeline reports in the same way."""
    findings = check_partition(result.episodes)
    if previous is None or result.failure or not result.outputs:
        return findings
    ids = {episode.episode_id for episode in result.episodes}
    hashes = {episode.content_hash for episode in result.episodes}
    used = [episode for episode in previous.episodes if episode.status == "ok"]
    renumbered = any(row.episode_id not in ids and row.content_hash in hashes for row in used)
    findings += [
        info(
            "episode_removed",
            episode.path,
            "It is no longer among the raw recordings, and has left the dataset.",
        ).about(episode.episode_id)
        for episode in used
        if (episode.content_hash not in hashes if renumbered else episode.episode_id not in ids)
    ]
    if previous.layout and result.layout and previous.layout.promise == "append":
        positions = {item: index for index, item in enumerate(previous.layout.items)}
        moved = sum(positions.get(item, i) != i for i, item in enumerate(result.layout.items))
        if moved:
            findings.append(
                info(
                    "renumbered",
                    folder,
                    f"This build renumbered {counted(moved, 'episode')}.",
                    "Restart trainers that read it; a split by position has changed too.",
                )
            )
    return findings
