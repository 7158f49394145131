"""Adds streams and fields to sample recordings, and reads what an export says of them."""

import io
import json

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from robo_assets.samples import hdf5 as samples
from robo_assets_tests.lerobot_datasets import EPISODE_LIST, set_column

STEPS = 12


def aloha(lab, name="fold/episode_0.hdf5", **options):
    """The open file, with the marks of ALOHA's recorder."""
    options = {"cameras": ["cam_high"], "size": (48, 64)} | options
    return h5py.File(samples.write_aloha(lab.raw / "hdf5" / name, **options), "a")


def robomimic(lab, name="lift.hdf5", **options):
    options = {"demos": [0], "cameras": ["agentview"], "size": (48, 64)} | options
    return h5py.File(samples.write_robomimic(lab.raw / "hdf5" / name, **options), "a")


def add_column(written, name, values_of, **feature):
    """`values_of` takes an episode's number and its length."""
    by_file = {}
    for episode, length in enumerate(written.sample.lengths):
        by_file.setdefault(written.data(episode), []).extend(values_of(episode, length))
    for path, values in by_file.items():
        set_column(path, name, values)
    if feature:
        written.edit_info(features=written.info()["features"] | {name: feature})


def add_fields(written, **fields):
    """To every entry of the list of episodes."""
    if (path := written.folder / EPISODE_LIST).exists():
        entries = [entry | fields for entry in pq.read_table(path).to_pylist()]
        pq.write_table(pa.Table.from_pylist(entries), path)
        return
    path = written.folder / "meta/episodes.jsonl"
    entries = [json.loads(line) | fields for line in path.read_text().splitlines()]
    path.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))


def encoded(pixels, kind="PNG"):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def store_encoded(group, name, pictures):
    dataset = group.create_dataset(name, (len(pictures),), h5py.vlen_dtype(np.uint8))
    for row, picture in enumerate(pictures):
        dataset[row] = np.frombuffer(picture, np.uint8)


def refusal(lab, settings=""):
    """The message with which the set `s` fails."""
    lab.configure(f"[sets.s]\n{settings}")
    built = lab.build("training_set")
    assert built.outcomes["training_set/s"] == "failed"
    [error] = [one for one in built.findings if one.severity == "error"]
    return error.message


def printed(lab):
    """What `build` and `export` say of the set `s`."""
    return lab.manifest("training_set", "s").summary["headline"]
