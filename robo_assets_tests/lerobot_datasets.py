"""Writes, spoils and reads back sample LeRobot datasets."""

import json
import os
import shutil

import av
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from robo_assets.labs.so100.index_format import Index
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import read_number
from robo_assets.samples.video import write_video
from robo_assets.storage.file_hash import hash_file

EPISODE_LIST = "meta/episodes/chunk-000/file-000.parquet"


class Written:
    def __init__(self, lab, name="ada/blocks", **settings):
        self.lab, self.name = lab, name
        self.sample = SampleDataset(**{"lengths": (6, 8)} | settings)
        self.folder = self.sample.write(lab.raw / "lerobot" / name)

    def data(self, episode):
        return self.folder / self.sample.data_file(episode)

    def video(self, episode, camera="image"):
        return self.folder / self.sample.video_file(episode, camera)

    def film(self, episode, pictures, camera="image", **options):
        write_video(self.video(episode, camera), pictures, **{"gop": 2} | options)

    def edit_info(self, **values):
        path = self.folder / "meta/info.json"
        path.write_text(json.dumps(self.info() | values))

    def info(self):
        return json.loads((self.folder / "meta/info.json").read_text())

    def check(self):
        """Builds the table, and returns its rows."""
        self.built = self.lab.build("lerobot_episodes")
        return self.rows()

    def rows(self):
        path = self.lab.out / "lerobot_episodes" / self.name / "episodes.parquet"
        return pq.read_table(path).to_pylist()

    def rules(self, episode):
        """Of the last check's warnings and errors about an episode, or else about the dataset."""
        wanted = None if episode is None else f"lerobot/{self.name}#{episode}"
        found = (one for one in self.built.findings if one.severity != "info")
        return {one.rule for one in found if one.episode_id == wanted}


def set_column(path, name, values):
    """`values` may be a function of the old ones; None takes the column out."""
    table = pq.read_table(path)
    if callable(values):
        values = values(table[name].to_pylist())
    table = table.drop_columns([name] if name in table.column_names else [])
    pq.write_table(table if values is None else table.append_column(name, pa.array(values)), path)


def read_index(lab, name="all"):
    return msgspec.json.decode(
        (lab.out / "so100_index" / name / "index.json").read_bytes(), type=Index
    )


def read_stats(lab, name="all"):
    return json.loads((lab.out / "so100_index" / name / "stats.json").read_text())


def numbers_shown(lab, index, episode, camera=0):
    """The numbers in the pictures that the index gives the rows, found by plain decoding."""
    footage = episode.footage[camera]
    with av.open(lab.raw / "lerobot" / index.files[footage.file].path) as container:
        numbers = [read_number(frame.to_ndarray(format="rgb24")) for frame in container.decode()]
    positions = footage.positions or range(footage.first, footage.first + episode.num_frames)
    return [numbers[position] for position in positions]


def write_episodes(folder, seeds):
    """A dataset whose episodes are told apart by their length, which is their seed.

    Writing it again without one seed is what lerobot's `delete_episodes` does.
    """
    shutil.rmtree(folder, ignore_errors=True)
    sample = SampleDataset(lengths=seeds)
    sample.write(folder)
    for episode, seed in enumerate(seeds):
        own = SampleDataset(lengths=(seed,), seed=seed)
        set_column(folder / sample.data_file(episode), "action", own.action(0).tolist())
        set_column(folder / sample.data_file(episode), "observation.state", own.state(0).tolist())
    return folder


def download(repository, commit, seeds, ref="main"):
    """Into a Hugging Face cache. Gives the snapshot's folder."""
    snapshot = write_episodes(repository / "snapshots" / (commit * 40), seeds)
    for name in ("blobs", "refs"):
        (repository / name).mkdir(exist_ok=True)
    for file in [path for path in snapshot.rglob("*") if path.is_file()]:
        blob = file.replace(repository / "blobs" / hash_file(file))
        file.symlink_to(os.path.relpath(blob, file.parent))
    if ref:
        (repository / "refs" / ref).write_text(commit * 40)
    return snapshot


def lengths_served(lab, name="all"):
    return [episode.num_frames for episode in read_index(lab, name).episodes]
