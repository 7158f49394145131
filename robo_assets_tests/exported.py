"""Builds exports, and reads one back with nothing of ours, as its metadata says to."""

import json
from functools import cached_property
from pathlib import Path

import av
import pyarrow.parquet as pq

from robo_assets.exports.lerobot.videos import WriteVideo
from robo_assets.samples.scene import read_number

FORMATS = ["lerobot_v3", "lerobot_v21"]


def export(lab, settings="", formats=FORMATS, **policy):
    """Of the set `s`. What the build reported is kept as `lab.built`."""
    lab.configure(f"[sets.s]\nexport = {json.dumps(formats)}\n{settings}")
    lab.built = lab.build(*formats, **policy)
    assert {lab.built.outcomes[f"{name}/s"] for name in formats} <= {"built", "fresh"}, [
        found.message for found in lab.built.findings
    ]
    return [Exported(lab.out / name / "s") for name in formats]


def keep(lab, ranges, dataset="ada/blocks"):
    """`ranges` are "from,to", by episode."""
    lines = [f"lerobot/{dataset}#{episode},{steps},,\n" for episode, steps in ranges.items()]
    lab.home.edits_file.write_text("".join(["episode_id,keep_from,keep_to,task,labels\n", *lines]))


def methods(lab, asset="lerobot_v3"):
    return lab.manifest(asset, "s").summary["videos"]


def videos_written(lab):
    return sum(isinstance(call.job, WriteVideo) for call in lab.built.calls)


def decoded(path):
    """{frame number at the file's rate: RGB}"""
    with av.open(path) as container:
        rate = container.streams.video[0].average_rate
        return {
            round(frame.time * rate): frame.to_ndarray(format="rgb24")
            for frame in container.decode(video=0)
        }


class Exported:
    def __init__(self, root):
        self.root = Path(root)
        self.info = self.json("meta/info.json")
        self.is_v3 = self.info["codebase_version"] == "v3.0"
        files = sorted(self.root.glob("data/*/*.parquet"))
        self.rows = [row for file in files for row in pq.read_table(file).to_pylist()]

    def json(self, name):
        return json.loads((self.root / name).read_text())

    def column(self, name, episode=None):
        return [row[name] for row in self.rows if episode in (None, row["episode_index"])]

    @property
    def sources(self):
        return list(dict.fromkeys(self.column("source.episode_id")))

    @cached_property
    def entries(self):
        """The list of episodes."""
        if self.is_v3:
            return pq.read_table(self.root / "meta/episodes").to_pylist()
        return self._lines("meta/episodes.jsonl")

    def texts(self, noun="task"):
        """The list of tasks or of subtasks, by number."""
        if self.is_v3:
            entries = pq.read_table(self.root / f"meta/{noun}s.parquet").to_pylist()
        else:
            entries = self._lines(f"meta/{noun}s.jsonl")
        return {entry[f"{noun}_index"]: entry[noun] for entry in entries}

    def _lines(self, name):
        return list(map(json.loads, (self.root / name).read_text().splitlines()))

    @property
    def card(self):
        """Without Markdown's escapes."""
        return (self.root / "README.md").read_text().replace("\\", "")

    def video(self, episode, camera):
        """Its file, and the time at which the episode starts there."""
        key, template = f"observation.images.{camera}", self.info["video_path"]
        if not self.is_v3:
            place = {"episode_chunk": episode // 1000, "episode_index": episode}
            return self.root / template.format(video_key=key, **place), 0
        entry = self.entries[episode]
        place = {name: entry[f"videos/{key}/{name}"] for name in ("chunk_index", "file_index")}
        start = entry[f"videos/{key}/from_timestamp"]
        return self.root / template.format(video_key=key, **place), start

    def pictures(self, episode, camera):
        path, start = self.video(episode, camera)
        frames, times = decoded(path), self.column("timestamp", episode)
        return [frames[round((start + time) * self.info["fps"])] for time in times]

    def shown(self, episode, camera="image"):
        return [read_number(picture) for picture in self.pictures(episode, camera)]

    def held(self):
        """The numbers in all frames of all its videos, whether or not a row shows them."""
        videos = self.root.rglob("videos/**/*.mp4")
        return {read_number(picture) for path in videos for picture in decoded(path).values()}
