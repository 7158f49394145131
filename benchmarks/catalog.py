"""The catalog at the size of a real collection, beside the demo, and the cost of a change.

The large home has manifests but no recordings. Its episodes are YOR's, the costliest kind, as
each frame's position is listed; and one snapshot holds them all.

For the changes alone, on homes of your own: `python -m benchmarks.catalog SMALL LARGE`.
"""

import json
import os
import shutil
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.homes import built_homes, compare_named_homes, copies, sql
from benchmarks.measure import (
    BenchmarkError,
    Command,
    interleaved,
    measure,
    robo_assets,
    table,
)
from robo_assets import open_catalog
from robo_assets.catalog.snapshot_records import FrozenFile, Snapshot
from robo_assets.core.digest import digest
from robo_assets.core.home import SNAPSHOT_FILE, Home
from robo_assets.core.manifest import (
    EpisodeRow,
    Fact,
    Fingerprint,
    Frames,
    InputRecord,
    Manifest,
    Origin,
    OutputFile,
    StoredFile,
    packed,
)
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically
from robo_assets.table.writing import write_shards

EPISODES_PER_TASK = 250
FRAMES_PER_CAMERA = 167
CAMERAS = ("odin", "wrist_left", "wrist_right")
TABLES = ("robot_data.csv", "wrist_left_index.csv", "wrist_right_index.csv")


def run(work: Path, shared: Path, quick: bool) -> str:
    tasks, rounds = (4, 1) if quick else (200, 5)
    demo, large = Home.at(work / "demo"), Home.at(work / "large")
    for home in (demo, large):
        shutil.rmtree(home.root, ignore_errors=True)
    measure(Command(robo_assets("demo", "--home", demo.root)))
    write_home(large, tasks)

    count_files = robo_assets("sql", "SELECT count(*) FROM files", "--home", large.root)
    rebuild = measure(Command(count_files))
    with open_catalog(large) as catalog:
        query = "SELECT (SELECT count(*) FROM episodes), count(*) FROM frame_lineage"
        ((episodes, frames),) = catalog.execute(query).fetchall()
    size_mb = large.catalog_file.stat().st_size / 1e6

    questions = {"demo": _questions(demo), "large": _questions(large)}
    commands = {
        f"{name} {size}": command for size in questions for name, command in questions[size].items()
    }
    times = interleaved(commands, rounds)
    if empty := [name for name, result in times.items() if not json.loads(result.stdout)]:
        raise BenchmarkError(f"{empty[0]} found nothing.")
    answers = []
    for name in questions["demo"]:
        demo_s, large_s = times[f"{name} demo"].wall_s, times[f"{name} large"].wall_s
        answers.append(
            [f"`{name}`", f"{demo_s:.2f} s", f"{large_s:.2f} s", f"{large_s / demo_s:.1f}x"]
        )

    numbers = count(tasks)
    states = {
        "nothing new": Command(count_files),
        "one new manifest": Command(count_files, lambda: write_task(large, next(numbers))),
    }
    refreshes = interleaved(states, rounds) | {"no `catalog.duckdb`": rebuild}
    return "\n\n".join(
        [
            "## Catalog",
            f"Whole processes, on the demo and on a synthetic home of {episodes:,} episodes and "
            f"{frames:,} frames, whose catalog takes {size_mb:.0f} MB.",
            table(["command", "demo", "large", "ratio"], answers),
            "One small `sql` query on the large home, with the refresh that precedes it:",
            table(
                ["state", "wall", "CPU", "peak memory"],
                [
                    [
                        state,
                        f"{measurement.wall_s:.2f} s",
                        f"{measurement.cpu_s:.2f} s",
                        f"{measurement.peak_mb:.0f} MB",
                    ]
                    for state, measurement in refreshes.items()
                ],
            ),
            changes(built_homes(work, quick), rounds),
        ]
    )


def changes(homes: Sequence[Path], rounds: int = 5) -> str:
    with copies(homes) as copied:
        small, large = map(_changes, copied.values())
        rows = []
        for name in small:
            a, b = interleaved({"small": small[name], "large": large[name]}, rounds).values()
            rows.append(
                [
                    name,
                    f"{a.wall_s:.2f} → {b.wall_s:.2f}",
                    f"{a.cpu_s:.2f} → {b.cpu_s:.2f}",
                    f"{b.cpu_s / a.cpu_s:.2f}x",
                    f"{a.peak_mb:,.0f} → {b.peak_mb:,.0f}",
                ]
            )
    header = ["command", "wall s", "CPU s", "CPU grows", "peak MB"]
    return f"Whole processes, at {' → '.join(copied)}:\n\n{table(header, rows)}"


def _changes(home: Path) -> dict[str, Command]:
    def command(*words: str) -> Command:
        return Command(robo_assets(*words, "--home", home))

    def undone(done: Command, *undoing: str) -> Command:
        return Command(done.arguments, partial(measure, command(*undoing)))

    def unload_a_dataset() -> None:
        records = next((home / ".robo-assets/manifests/lerobot_episodes").iterdir())
        aside = records.rename(home / "aside")
        measure(query)
        aside.rename(records)

    [episode] = sql(home, "SELECT max(episode_id) FROM episodes")
    query = command("sql", "SELECT count(*) FROM episodes")
    return {
        "`exclude`": undone(command("exclude", episode, "--reason", "blurred"), "include", episode),
        "`edit`": undone(command("edit", episode, "--label", "a=b"), "edit", episode, "--undo"),
        "`sql`, with nothing new": query,
        "`sql`, after one new dataset": Command(query.arguments, unload_a_dataset),
    }


def _questions(home: Home) -> dict[str, Command]:
    with open_catalog(home) as catalog:
        query = """
            SELECT output_path, episode_id FROM lineage
            WHERE asset = 'yor_patch_dataset' AND output_path LIKE '%/obses/%'
            ORDER BY hash(output_path) LIMIT 1
        """
        ((output, episode_id),) = catalog.execute(query).fetchall()
    options = ("--format", "json", "--home", home.root)
    return {
        "why --frame": Command(robo_assets("why", output, "--frame", "5", *options)),
        "impact ID": Command(robo_assets("impact", episode_id, *options)),
        "impact PATH": Command(robo_assets("impact", f"raw/{episode_id}", *options)),
    }


def write_home(home: Home, tasks: int) -> None:
    (home.root / "raw").mkdir(parents=True)
    frozen = [
        FrozenFile(
            file.path.removeprefix("out/"), file.path, manifest.materialization_id, 0, file.hash
        )
        for manifest in (write_task(home, number) for number in range(tasks))
        for file in (output.file for output in manifest.files)
    ]
    snapshot = Snapshot(created_at=datetime.now(UTC).isoformat(), files=frozen)
    write_atomically(home.snapshots / "all" / SNAPSHOT_FILE, msgspec.json.encode(snapshot))


def write_task(home: Home, number: int) -> Manifest:
    task = f"task_{number:03d}"
    folder = f"out/yor_patch_dataset/{task}"
    random = np.random.default_rng(number)
    episodes, inputs, outputs, logs = [], [], [], []
    for position in range(EPISODES_PER_TASK):
        episode_id = f"yor/{task}/ep_{position:04d}"
        raw = f"raw/{episode_id}"
        facts: dict[str, Fact] = {"jumps": 0, "idle_share": float(random.random())}
        ticks, content_hash = 3 * FRAMES_PER_CAMERA, digest(episode_id)
        episodes.append(EpisodeRow(episode_id, "yor", task, raw, ticks, content_hash, facts=facts))
        paths = [f"{raw}/{name}" for name in (*TABLES, *(f"{camera}.mp4" for camera in CAMERAS))]
        inputs.append(
            InputRecord(episode_id, raw, content_hash, [(p, 1, digest(p)) for p in paths])
        )
        shown = random.integers(2, 5, (len(CAMERAS), FRAMES_PER_CAMERA)).cumsum(axis=1).tolist()
        frames = [
            Frames(camera, 0, FRAMES_PER_CAMERA, episode_id, f"{raw}/{camera}.mp4", 0, positions)
            for camera, positions in zip(CAMERAS, shown, strict=True)
        ]
        origins = [Origin(episode_id, path) for path in paths]
        outputs.append(_output(f"{folder}/obses/episode_{position:05d}.pth", origins, frames))
        logs.append(origins[0])
    for name in ("actions.pth", "seq_lengths.pkl", "meta.json"):
        outputs.append(_output(f"{folder}/{name}", logs, []))
    manifest = Manifest(
        materialization_id=uuid.uuid4().hex,
        asset="yor_patch_dataset",
        partition_key=task,
        run_id=str(uuid.uuid4()),
        finished_at=datetime.now(UTC).isoformat(),
        data_version=digest(task),
        fingerprint=Fingerprint("1", folder, {"stride": 3, "img_size": 224}, {}, {}, {}, {}),
        inputs=inputs,
        files=outputs,
    )
    path = manifests.next_path(home, manifest)
    path.parent.mkdir(parents=True)
    shards = write_shards(home, path.parent, episodes, {})
    for shard in shards:
        os.rename(shard.path, path.with_name(shard.file_name))
    manifest = msgspec.structs.replace(manifest, shards=shards)
    write_atomically(path, manifests.encode_manifest(manifest), durable=False)
    return manifest


def _output(path: str, origins: list[Origin], frames: list[Frames]) -> OutputFile:
    return OutputFile(StoredFile(path, 0, digest(path), 0), packed(origins), packed(frames))


if __name__ == "__main__":
    compare_named_homes(changes)
