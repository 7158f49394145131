"""Training sets for the loader's tests, and what to read out of their samples."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from robo_assets import SO100Dataset
from robo_assets.labs.so100.index_format import CAMERAS
from robo_assets.samples.scene import read_number

SIZE = "[so100]\nheight = 48\nwidth = 64\n"


def write(lab, sample, name="lab/set"):
    return sample.write(lab.raw / "lerobot" / name)


def build(lab, config=""):
    """Builds the set `all` at the samples' own size, and returns its folder."""
    lab.configure(SIZE + config)
    assert lab.build("so100_index").outcomes["so100_index/all"] == "built"
    return lab.out / "so100_index" / "all"


def every_frame(folder, **options):
    return SO100Dataset.open(folder, **{"episode_ends": True, "chunk_size": 4} | options)


def script_index(folder, lengths, dataset="set", first_episode=0, **more):
    """Writes an index with only the keys that the original script reads."""
    common = {"dataset": dataset, "task": "Lift.", "task_index": 0}
    episodes = [
        common | {"episode_index": number, "num_frames": length}
        for number, length in enumerate(lengths, first_episode)
    ]
    summary = {"episodes": len(lengths), "total_frames": sum(lengths)}
    index = {"tasks": ["Lift."], "summary": summary, "episodes": episodes, **more}
    (folder / "index.json").write_text(json.dumps(index))
    return folder / "index.json"


def number_in(picture):
    if picture.dtype != torch.uint8:
        picture = (picture * 255).round().byte()
    return read_number(picture.permute(1, 2, 0).contiguous().numpy())


def shown(sample):
    """The number in the sample's pictures, on which both cameras must agree."""
    first, second = (number_in(sample[key]) for key in CAMERAS)
    assert first == second
    return first


def all_shown(dataset):
    return [shown(dataset[number]) for number in range(len(dataset))]


def edit_column(path, name, change):
    """Replaces a parquet column by `change(its values as a list)`."""
    table = pq.read_table(path)
    values = pa.array(change(table[name].to_pylist()), table[name].type)
    pq.write_table(table.set_column(table.column_names.index(name), name, values), path)
