"""`robo-assets export` beside lerobot's own tools, forge, Refiner and the floors."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import (
    COSTS,
    LEROBOT_PYTHON,
    PEERS,
    REPOSITORY,
    BenchmarkError,
    Command,
    costs,
    interleaved,
    measure,
    python,
    robo_assets,
    table,
)
from benchmarks.workspace import apart, cached, clear

_OURS, _FLOOR, _PEER = "robo-assets", "floor", "lerobot"
_LEFT_OUT = 7
_REAL = "real/raw/lerobot/phospho/bounding-box-test1"
_CONVERTER = "lerobot.scripts.convert_dataset_v21_to_v30"
_BAG_MAPPING = """[bags.files."*"]
task = "Stack."
state = ["/joint_states.position"]
action = ["/joint_commands.position"]
cameras = { front = "/front/image/compressed", wrist = "/wrist/image/compressed" }
"""


def hdf5(work: Path, shared: Path, quick: bool) -> str:
    episodes, steps, height = (2, 12, 120) if quick else (4, 300, 480)
    raw = cached(work, inputs.aloha_episodes, episodes, steps, height)
    (av1 := work / "av1.toml").write_text('[sets.export]\ncodec = "av1"\n')
    commands = {
        f"{_PEER}, streaming": _peer(work, "write", raw),
        _OURS: _export(work / "ours", raw, "--task", "Fold.", "--config", av1),
        f"{_FLOOR}: encoding alone": _floor(work, "encode", raw),
        f"{_OURS}, its default H.264": _export(work / "h264", raw, "--task", "Fold."),
    }
    title = f"ALOHA to v3.0 in AV1: {episodes} episodes of {steps} steps, two {height}p cameras"
    return _contest(title, work, commands, 1 if quick else 3, episodes * steps)


def bags(work: Path, shared: Path, quick: bool) -> str:
    steps, height = (20, 120) if quick else (2500, 480)
    (mapping := work / "mapping.toml").write_text(_BAG_MAPPING)
    tables = []
    for count in (4, 1):
        raw = cached(work, inputs.jpeg_bags, count, steps // count, height)
        refiner = [
            PEERS / "python",
            REPOSITORY / "benchmarks/refiner_peer.py",
            work / "theirs",
            raw,
        ]
        commands = {
            "Refiner": Command(refiner, lambda: clear(work / "theirs")),
            _OURS: _export(work / "ours", raw, "--config", mapping),
            f"{_FLOOR}: decoding and encoding": _floor(work, "bags", raw),
        }
        title = f"{count} x {steps // count:,} steps of two {height}p JPEG cameras, MCAP to v3.0"
        tables.append(_contest(title, work, commands, 3 if count > 1 and not quick else 1, steps))
    raw = cached(work, inputs.jpeg_bags, 1, 10 * steps, height)
    commands = {_OURS: _export(work / "ours", raw, "--config", mapping)}
    return "\n\n".join(
        [*tables, _contest("One bag ten times as long", work, commands, 1, 10 * steps)]
    )


def rlds(work: Path, shared: Path, quick: bool) -> str:
    """With the sizes of Bridge and of DROID. lerobot's writer gets our codec and its settings."""
    tables = []
    for episodes, steps, size, cameras in ((150, 38, (256, 256), 2), (24, 300, (180, 320), 3)):
        episodes, steps = (2, 10) if quick else (episodes, steps)
        raw = cached(work, inputs.rlds_dataset, episodes, steps, *size, cameras)
        script = [PEERS / "python", "-m", "benchmarks.export_peers", "rlds", work / "theirs", raw]
        commands = {
            "tensorflow-datasets and lerobot": Command(
                script, lambda: clear(work / "theirs"), _offline(work) | {"NO_GCE_CHECK": "true"}
            ),
            _OURS: _export(work / "ours", raw, "--recorded-fps", "10"),
            f"{_FLOOR}: decoding and encoding": _floor(work, "rlds", raw),
        }
        title = (
            f"RLDS to v3.0: {episodes} episodes of {steps} steps, {cameras} JPEG cameras of "
            f"{size[0]} x {size[1]}"
        )
        tables.append(_contest(title, work, commands, 1, episodes * steps))
    return "\n\n".join(tables)


def leave_out(work: Path, shared: Path, quick: bool) -> str:
    episodes, steps, height = (3, 12, 120) if quick else (40, 300, 480)
    packed = _packed(work, cached(work, inputs.av1_datasets, episodes, steps, height) / "first")
    where = ("--where", f"episode_index <> {_LEFT_OUT % episodes}")
    whole = _export(work / "again", packed)
    commands = {
        f"{_PEER}, delete_episodes": _peer(work, "delete", packed),
        _OURS: _export(work / "ours", packed, *where),
        f"{_OURS}, checking keyframes": _export(work / "quick", packed, *where, *_keyframes(work)),
        f"{_OURS}, after an export of all": Command(
            [*whole.arguments, *where], lambda: measure(whole)
        ),
        f"{_FLOOR}: a copy": _floor(work, "copy", packed),
    }
    title = (
        f"Leaving out 1 of {episodes} episodes: packed AV1, {steps} steps, two {height}p cameras"
    )
    return _contest(title, work, commands, 1, (episodes - 1) * steps)  # lerobot takes minutes


def merge(work: Path, shared: Path, quick: bool) -> str:
    episodes, steps, height = (3, 12, 120) if quick else (40, 300, 480)
    both = cached(work, inputs.av1_datasets, episodes, steps, height)
    packed, older, converted = _packed(work, both / "first"), both / "second", work / "converted"

    def prepare() -> None:
        clear(work / "theirs", converted, work / "converted_old")
        shutil.copytree(older, converted, copy_function=os.link)

    steps_of_peer = f'"$0" -m {_CONVERTER} --repo-id local/b --push-to-hub false --root "$1" && '
    steps_of_peer += '"$0" -m benchmarks.export_peers merge "$2" "$3" "$1"'
    arguments = ["sh", "-c", steps_of_peer, LEROBOT_PYTHON, converted, work / "theirs", packed]
    commands = {
        f"{_PEER}, its two tools": Command(arguments, prepare, _offline(work)),
        _OURS: _export(work / "ours", packed, older),
        f"{_OURS}, checking keyframes": _export(work / "quick", packed, older, *_keyframes(work)),
        f"{_FLOOR}: decoding alone": _floor(work, "decode", both),
        f"{_FLOOR}: a copy": _floor(work, "copy", both),
    }
    title = f"A v2.1 and a v3.0 dataset into one: {episodes} episodes of {steps} steps each"
    return _contest(title, work, commands, 1, 2 * episodes * steps)


def real(work: Path, shared: Path, quick: bool) -> str:
    if not (raw := shared / _REAL).is_dir():
        return "The real SO-100 set was skipped: ../shared/real is absent."
    forge = [PEERS / "forge", "convert", raw, work / "theirs", "--format", "lerobot-v3"]
    commands = {
        # With --workers, its output holds only one of the episodes.
        "forge": Command(forge, lambda: clear(work / "theirs"), _offline(work)),
        _OURS: _export(work / "ours", raw),
        f"{_FLOOR}: decoding alone": _floor(work, "decode", raw),
        f"{_FLOOR}: a copy": _floor(work, "copy", raw),
    }
    frames = json.loads((raw / "meta/info.json").read_text())["total_frames"]
    return _contest("The real SO-100 set, v2.0 to v3.0", work, commands, 1, frames)


def _export(out: Path, *arguments: str | Path) -> Command:
    words = robo_assets("export", *arguments, "--to", "lerobot_v3", "--out-dir", out)
    return Command(words, lambda: clear(out))


def _keyframes(work: Path) -> tuple[str, Path]:
    """lerobot's tools check no frame."""
    (config := work / "keyframes.toml").write_text('[lerobot]\ncheck_frames = "keyframes"\n')
    return "--config", config


def _peer(work: Path, job: str, source: Path) -> Command:
    words = [LEROBOT_PYTHON, "-m", "benchmarks.export_peers", job, work / "theirs", source]
    return Command(words, lambda: clear(work / "theirs"), _offline(work))


def _floor(work: Path, job: str, raw: Path) -> Command:
    words = python("-m", "benchmarks.floors", job, raw, work / "floor", "0")
    return Command(words, lambda: clear(work / "floor"))


def _offline(work: Path) -> dict[str, str]:
    return {"HF_HUB_OFFLINE": "1", "HF_HOME": str(work / "hugging-face")}


def _packed(work: Path, dataset: Path) -> Path:
    """As lerobot's own converter packs it."""
    if not LEROBOT_PYTHON.exists():
        raise BenchmarkError("It needs lerobot to pack its input: run `make bench-peers`.")
    clear(packed := work / "packed", work / "packed_old")
    shutil.copytree(dataset, packed, copy_function=os.link)
    options = ["--repo-id", "local/a", "--push-to-hub", "false", "--root", packed]
    measure(Command([LEROBOT_PYTHON, "-m", _CONVERTER, *options], None, _offline(work)))
    return packed


def _contest(
    title: str, work: Path, commands: Mapping[str, Command], rounds: int, rows: int
) -> str:
    (peer, first), *others = commands.items()
    program = first.arguments[3 if first.arguments[0] == "sh" else 0]
    has_peer = Path(program).exists()
    results = interleaved(commands if has_peer else dict(others), rounds)
    theirs = work / "theirs" if has_peer and peer != _OURS else None
    verdict = apart(_compare, work / "ours", theirs, rows)
    clear(*(work / name for name in ("ours", "theirs", "floor", "again", "h264", "quick")))
    base = next(iter(results.values())).wall_s
    lines = [[name, *costs(cost), f"{base / cost.wall_s:.1f}x"] for name, cost in results.items()]
    skipped = "" if has_peer else f" {peer} was skipped: `make bench-peers` sets it up."
    return f"## {title}\n\n{table(['', *COSTS, 'speed'], lines)}\n\n{verdict}{skipped}"


def _compare(ours: Path, theirs: Path | None, rows: int) -> str:
    """Both must hold the same actions, and as many frames from each camera."""
    import av
    import numpy as np
    import pyarrow.parquet as pq

    actions, sizes = [], []
    for root in filter(None, (ours, theirs)):
        tables = (pq.read_table(path) for path in sorted(root.glob("data/*/*.parquet")))
        values = np.array([row for part in tables for row in part["action"].to_pylist()], "f4")
        actions.append(values[np.lexsort(values.T)])
        for camera in root.glob("videos/*"):
            frames = 0
            for path in camera.rglob("*.mp4"):
                with av.open(path) as video:
                    frames += sum(packet.size > 0 for packet in video.demux(video=0))
            if not frames == len(values) == rows:
                raise BenchmarkError(
                    f"{camera} has {frames} frames for {len(values)} of {rows} rows."
                )
        sizes.append(f"{sum(path.stat().st_size for path in root.rglob('*.mp4')) / 1e6:,.0f} MB")
    if not np.array_equal(actions[0], actions[-1]):
        raise BenchmarkError(f"{ours} and {theirs} hold other actions.")
    same = ", with the peer's actions" * bool(theirs)
    return f"Outputs: {rows:,} rows and frames{same}; {' against '.join(sizes)} of video."
