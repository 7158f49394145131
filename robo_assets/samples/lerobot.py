"""SO-100 datasets as LeRobot lays them out: v2.0, v2.1 and v3.0, with videos or images."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from robo_assets.formats.lerobot.keys import ACTION, STATE
from robo_assets.samples.scene import draw, joints
from robo_assets.samples.video import write_video
from robo_assets.sources.lerobot.arms import JOINTS

_V2_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
_V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
_V3_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_V3_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_COUNTERS = ("frame_index", "episode_index", "index", "task_index")
_SCALE_AND_ZERO = {  # from radians
    "radians": (1.0, 0.0),
    "normalized": (44.0, 0.0),
    "old_degrees": (57.3, (0, 110, 230, 90, 0, 0)),
    "ticks": (651.9, 2048.0),
}


@dataclass(frozen=True, kw_only=True)
class SampleDataset:
    """The number in a picture is its row's `index`, which runs on through the episodes.

    The same settings give the same bytes, so writing again with one more length adds an episode.
    """

    version: Literal["v2.0", "v2.1", "v3.0"] = "v2.1"
    lengths: Sequence[int] = (12, 10)
    cameras: Sequence[str] = ("image", "image2")  # drawn from views 0, 1, …
    storage: Literal["video", "image"] = "video"
    height: int = 48
    width: int = 64
    fps: int = 30
    codec: str = "h264"
    gop: int = 2
    b_frames: int = 0
    noise: float = 0.0
    robot_type: str | None = "so100"
    units: Literal["radians", "normalized", "old_degrees", "ticks"] = "normalized"
    tasks: Sequence[str] = ("Carry the block across the table.",)  # episodes take them in turn
    seed: int = 0  # of episode 0; the others count on
    chunks_size: int = 1000
    episodes_per_file: int = 1000  # in v3.0
    idle_steps: Mapping[int, int] = field(default_factory=dict)  # by episode: a still start

    def numbers(self, episode: int) -> range:
        start = sum(self.lengths[:episode])
        return range(start, start + self.lengths[episode])

    def state(self, episode: int) -> NDArray[np.float32]:
        """(length, 6)."""
        return self._joints(episode, lead=0)

    def action(self, episode: int) -> NDArray[np.float32]:
        """(length, 6): the state one frame later."""
        return self._joints(episode, lead=1)

    def pictures(self, episode: int, camera: str) -> Iterator[NDArray[np.uint8]]:
        view, seed = self.cameras.index(camera), self.seed + episode
        size, moments = (self.height, self.width), self._moments(episode, lead=0).tolist()
        for number, moment in zip(self.numbers(episode), moments, strict=True):
            yield draw(number, *size, view=view, seed=seed, noise=self.noise, moment=moment)

    def data_file(self, episode: int) -> str:
        """Relative to the dataset's folder, as is `video_file`."""
        return (_V3_DATA if self._packed else _V2_DATA).format(**self._place(episode))

    def video_file(self, episode: int, camera: str) -> str:
        template = _V3_VIDEO if self._packed else _V2_VIDEO
        return template.format(video_key=_feature(camera), **self._place(episode))

    def write(self, folder: Path) -> Path:
        """Makes `folder` and returns it."""
        for first in range(0, len(self.lengths), self._per_file):
            episodes = range(first, min(first + self._per_file, len(self.lengths)))
            _write_parquet(folder / self.data_file(first), [self._rows(e) for e in episodes])
            for camera in self._filmed:
                write_video(
                    folder / self.video_file(first, camera),
                    (rgb for episode in episodes for rgb in self.pictures(episode, camera)),
                    fps=self.fps,
                    codec=self.codec,
                    gop=self.gop,
                    b_frames=self.b_frames,
                )
        self._write_meta(folder / "meta")
        return folder

    @property
    def _packed(self) -> bool:
        return self.version == "v3.0"

    @property
    def _per_file(self) -> int:
        return self.episodes_per_file if self._packed else 1

    @property
    def _filmed(self) -> Sequence[str]:
        return self.cameras if self.storage == "video" else ()

    def _place(self, episode: int) -> dict[str, int]:
        chunk, file = divmod(episode // self._per_file, self.chunks_size)
        if self._packed:
            return {"chunk_index": chunk, "file_index": file}
        return {"episode_chunk": chunk, "episode_index": episode}

    def _moments(self, episode: int, lead: int) -> NDArray[np.int64]:
        numbers = self.numbers(episode)
        moves_from = numbers.start + self.idle_steps.get(episode, 0)
        return np.asarray(np.maximum(np.add(numbers, lead), moves_from))

    def _joints(self, episode: int, lead: int) -> NDArray[np.float32]:
        scale, zero = _SCALE_AND_ZERO[self.units]
        radians = joints(self._moments(episode, lead), seed=self.seed + episode)
        return np.asarray(radians * scale + np.asarray(zero), dtype=np.float32)

    def _rows(self, episode: int) -> pa.Table:
        frames = np.arange(self.lengths[episode])
        columns = {
            ACTION: pa.FixedSizeListArray.from_arrays(self.action(episode).ravel(), len(JOINTS)),
            STATE: pa.FixedSizeListArray.from_arrays(self.state(episode).ravel(), len(JOINTS)),
            "timestamp": (frames / self.fps).astype(np.float32),
            "frame_index": frames,
            "episode_index": np.full_like(frames, episode),
            "index": np.asarray(self.numbers(episode)),
            "task_index": np.full_like(frames, episode % len(self.tasks)),
        }
        for camera in self.cameras if self.storage == "image" else ():
            columns[_feature(camera)] = [
                {"bytes": cv2.imencode(".png", rgb[..., ::-1])[1].tobytes(), "path": f"{row}.png"}
                for row, rgb in enumerate(self.pictures(episode, camera))
            ]
        return pa.table(columns)

    def _write_meta(self, meta: Path) -> None:
        meta.mkdir(parents=True, exist_ok=True)
        episodes = [self._listed(episode) for episode in range(len(self.lengths))]
        tasks = [{"task_index": index, "task": task} for index, task in enumerate(self.tasks)]
        for name, packed_name, rows in (
            ("episodes.jsonl", "episodes/chunk-000/file-000.parquet", episodes),
            ("tasks.jsonl", "tasks.parquet", tasks),
        ):
            if self._packed:
                _write_parquet(meta / packed_name, [pa.Table.from_pylist(rows)])
            else:
                (meta / name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        (meta / "info.json").write_text(json.dumps(self._info(), indent=4))

    def _listed(self, episode: int) -> dict[str, Any]:
        numbers = self.numbers(episode)
        task = self.tasks[episode % len(self.tasks)]
        row: dict[str, Any] = {"episode_index": episode, "tasks": [task], "length": len(numbers)}
        if not self._packed:
            return row
        row |= {"dataset_from_index": numbers.start, "dataset_to_index": numbers.stop}
        row |= {f"data/{name}": value for name, value in self._place(episode).items()}
        file_start = self.numbers(episode - episode % self._per_file).start
        in_video = self._place(episode) | {
            "from_timestamp": (numbers.start - file_start) / self.fps,
            "to_timestamp": (numbers.stop - file_start) / self.fps,
        }
        for camera in self._filmed:
            row |= {f"videos/{_feature(camera)}/{name}": value for name, value in in_video.items()}
        return row

    def _info(self) -> dict[str, Any]:
        arm = {"dtype": "float32", "shape": [6], "names": [f"{joint}.pos" for joint in JOINTS]}
        picture = {
            "dtype": self.storage,
            "shape": [self.height, self.width, 3],
            "names": ["height", "width", "channels"],
        }
        return {
            "codebase_version": self.version,
            "robot_type": self.robot_type,
            "total_episodes": len(self.lengths),
            "total_frames": sum(self.lengths),
            "total_tasks": len(self.tasks),
            "chunks_size": self.chunks_size,
            "fps": self.fps,
            "splits": {"train": f"0:{len(self.lengths)}"},
            "data_path": _V3_DATA if self._packed else _V2_DATA,
            "video_path": (_V3_VIDEO if self._packed else _V2_VIDEO) if self._filmed else None,
            "features": {
                ACTION: arm,
                STATE: arm,
                **{_feature(camera): picture for camera in self.cameras},
                "timestamp": {"dtype": "float32", "shape": [1], "names": None},
                **{name: {"dtype": "int64", "shape": [1], "names": None} for name in _COUNTERS},
            },
        }


def _feature(camera: str) -> str:
    return f"observation.images.{camera}"


def _write_parquet(path: Path, row_groups: Sequence[pa.Table]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, row_groups[0].schema) as writer:
        for rows in row_groups:
            writer.write_table(rows)


def write_sample(raw: Path) -> None:
    """Two labs' datasets, which differ in version, codec, size and camera names."""
    SampleDataset(lengths=(72, 66, 78), height=96, width=128, gop=30, seed=500).write(
        raw / "ada" / "carry_block"
    )
    SampleDataset(
        version="v3.0",
        lengths=(70, 64),
        cameras=("front", "wrist"),
        height=72,
        width=128,
        codec="av1",
        robot_type="so101_follower",
        tasks=("Put the block on the far plate.", "Bring the block back."),
        seed=510,
    ).write(raw / "grace" / "two_plates")
