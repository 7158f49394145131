"""Sample recordings, a set for each way of exporting them, and what each export must hold."""

import json
from importlib.metadata import version

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.yor import SampleEpisode

FORMAT = "lerobot_v21" if version("lerobot") == "0.3.3" else "lerobot_v3"

DATASETS = {
    "av1": SampleDataset(version="v2.0", codec="av1", lengths=(9, 7), seed=10),
    "columns": SampleDataset(lengths=(6, 7), seed=20),
    "h264": SampleDataset(lengths=(14, 9, 11), gop=250, b_frames=3, tasks=("Push.", "Pull.")),
    "hevc": SampleDataset(version="v3.0", codec="hevc", lengths=(8, 8), gop=4, seed=80),
    "images": SampleDataset(version="v3.0", storage="image", lengths=(5, 8), seed=30),
    "larger": SampleDataset(lengths=(12,), height=96, width=128, seed=40),
    "many": SampleDataset(lengths=(5,) * 8, seed=50),
    "ntsc": SampleDataset(lengths=(40, 9), fps=29.97, seed=90),
    "off_keyframes": SampleDataset(version="v3.0", lengths=(7, 9, 8), gop=5, b_frames=2, seed=60),
    "packed": SampleDataset(version="v3.0", lengths=(8, 12, 8), gop=4, b_frames=2, seed=70),
}
YOR = SampleEpisode(ticks=12, height=48, width=64)
COLUMNS = {  # the type of each, and its value at a frame
    "observation.force": ("float32", lambda frame: [0.5, float(frame)]),
    "next.reward": ("float64", lambda frame: frame / 4),
    "next.done": ("bool", lambda frame: frame == 5),
    "phase": ("int64", lambda frame: frame // 2),
    "note": ("string", lambda frame: f"at {frame}"),
}
SETS = {
    "copied": "where = \"dataset = 'h264'\"",
    "single": "where = \"dataset = 'h264' AND episode_index = 1\"",
    "packed": "where = \"dataset = 'packed'\"",
    "remuxed": "where = \"dataset = 'packed' AND episode_index > 0\"",
    "cut": "where = \"dataset = 'off_keyframes' AND episode_index > 0\"",
    "encoded": "where = \"dataset IN ('images', 'larger')\"\nsize = [48, 80]\nfps = 15",
    "mixed": "where = \"dataset IN ('av1', 'h264', 'hevc', 'packed')\"",
    "odd_size": "where = \"dataset = 'larger'\"\nsize = [75, 101]",
    "ntsc": "where = \"dataset = 'ntsc'\"",
    "no_camera": "where = \"dataset = 'h264'\"\ncameras = {}",
    "held_out": "where = \"dataset = 'many'\"\nvalidation_share = 0.4",
    "columns": "where = \"dataset = 'columns'\"",
    "stateless": "where = \"source = 'yor'\"\ncameras = { head = 'odin' }\ntask = 'Fold.'",
}
EXPORTS = [*SETS, "held_out_validation"]


def write(home):
    for name, sample in DATASETS.items():
        sample.write(home / "raw/lerobot" / name)
    _add_columns(home / "raw/lerobot/columns", DATASETS["columns"])
    YOR.write(home / "raw/yor/fold/ep_0")
    tables = (f'[sets.{name}]\n{lines}\nexport = ["{FORMAT}"]\n' for name, lines in SETS.items())
    (home / "robo_assets.toml").write_text("\n".join(tables))


def expected(home, export):
    """Of each row: the number in its pictures, its state or None, its action and its task."""
    name, held_out, _ = export.partition("_validation")
    index = json.loads((home / "out/sets" / name / "index.json").read_text())
    for member in index["episodes"]:
        if (member.get("split") == "validation") != bool(held_out):
            continue
        if name == "stateless":
            task = member["episode"]["task"]
            yield from ((tick, None, action, task) for tick, action in enumerate(YOR.actions()))
            continue
        one, episode = DATASETS[member["dataset"]], int(member["episode"]["id"].split("#")[1])
        rows = zip(one.numbers(episode), one.state(episode), one.action(episode), strict=True)
        for row in list(rows)[:: round(one.fps / index["fps"])]:
            yield *row, one.tasks[episode % len(one.tasks)]


def _add_columns(folder, sample):
    info = json.loads((folder / "meta/info.json").read_text())
    for name, (dtype, value) in COLUMNS.items():
        info["features"][name] = {"dtype": dtype, "shape": [np.size(value(0))], "names": None}
        for episode, length in enumerate(sample.lengths):
            path, column = folder / sample.data_file(episode), pa.array(map(value, range(length)))
            pq.write_table(pq.read_table(path).append_column(name, column), path)
    (folder / "meta/info.json").write_text(json.dumps(info))
