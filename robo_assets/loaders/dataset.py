"""PyTorch datasets over a training set's index, which read the raw files in place."""

import operator
import os
import random
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, SupportsIndex

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset

from robo_assets.core.errors import BadInput, FindingError, RoboAssetsError, did_you_mean
from robo_assets.core.names import counted
from robo_assets.episodes.reader import places_of
from robo_assets.episodes.record import ACTION, TIMESTAMP
from robo_assets.episodes.set_index import SetIndex, feature_key
from robo_assets.episodes.stream import Stream
from robo_assets.formats.so100_index import INDEX_FILE, STATS_FILE, Index
from robo_assets.loaders.cache import open_cache
from robo_assets.loaders.cache_folder import cache_folder
from robo_assets.loaders.entries import Entry
from robo_assets.loaders.index_file import REBUILD, read_data_root, read_index, read_stats
from robo_assets.loaders.listing import listing
from robo_assets.loaders.meta import DatasetMeta
from robo_assets.loaders.raw_files import RawFiles
from robo_assets.loaders.readers import Readers, ReaderSettings, Rows, seeker_class
from robo_assets.loaders.repeats import Repeats
from robo_assets.loaders.shared_batch import SharedBatch
from robo_assets.loaders.weights import EpisodeWeights

Sample = dict[str, Any]

_RESAMPLES = 10


class SampleError(RoboAssetsError, RuntimeError):
    """A sample cannot be read. The message names its episode, its frame and the file."""


@dataclass(frozen=True)
class SampleSource:
    episode_id: str
    frame_index: int  # within the raw episode
    row: tuple[Path, int]  # the file of the actions, and the row in it
    pictures: dict[str, tuple[Path, int]]  # by camera: the file, and the position in it


class RobotDataset(Dataset[Sample]):
    """One sample is a frame from each camera, the robot's state and the next `chunk_size` actions.

    It reads any training set: `RobotDataset.open("data/out/sets/mugs")`. Values are not
    normalised; `meta.stats` has what a policy needs for that. See docs/training.md.

    The first `num_frames` indices give each sample once. A set with weights goes on to repeat its
    heavier samples, so that any uniform shuffle of `len(dataset)` indices follows the weights.

    A sample is a dict:
        observation.images.<camera>: (3, H, W), float32 in [0, 1].
        observation.state: (S,), float32, if the set has a state.
        action: (chunk_size, A), float32; action_is_pad: (chunk_size,), bool.
        each further column: (D,) in its own type, or a str.
        task: str. task_index, timestamp, frame_index, episode_index, index: scalar tensors.

    Args:
        data_root: where the index's paths start: the home, or an SO-100 set's LeRobot folder.
        index_path, stats_path: the set's index.json and stats.json.
        video_backend: "pyav" or "torchcodec"; both give the same frames.
        chunk_size: how many actions a sample has.
        image_transforms: applied to each camera's tensor.
        split: which episodes of the training set.
        episode_ends: also give an episode's last `chunk_size` frames, with padded actions.
        weighted: False ignores the set's weights, and lists each sample once.
        uint8: pictures from 0 to 255, not float32 from 0 to 1.
        size: the pictures' (height, width), in place of the set's.
        action_offsets: the frames of the actions, relative to the sample's, in place of the chunk.
        observation_offsets: likewise for every `observation.*`, which then gains a first axis.
        on_error: raise SampleError, or warn and give another sample.
        check_files: "size" never hashes a file that was touched or copied after it was indexed.
        cache: use the set's frame cache if it has one; or False, or the folder of a copy of it.
    """

    _NAME = "RobotDataset"

    def __init__(
        self,
        data_root: str | Path,
        index_path: str | Path,
        stats_path: str | Path | None = None,
        video_backend: str = "pyav",
        chunk_size: int = 50,
        image_transforms: Callable[[torch.Tensor], Any] | None = None,
        *,
        split: Literal["train", "validation", "all"] = "train",
        episode_ends: bool = False,
        weighted: bool = True,
        uint8: bool = False,
        size: tuple[int, int] | None = None,
        action_offsets: Sequence[int] | None = None,
        observation_offsets: Sequence[int] | None = None,
        on_error: Literal["raise", "resample"] = "raise",
        check_files: Literal["content", "size"] = "content",
        cache: bool | str | Path = True,
    ) -> None:
        _check_choice("video_backend", video_backend, "pyav", "torchcodec")
        _check_choice("split", split, "train", "validation", "all")
        _check_choice("on_error", on_error, "raise", "resample")
        _check_choice("check_files", check_files, "content", "size")
        if operator.index(chunk_size) < 1:
            raise ValueError(f"{chunk_size=} must be 1 or more.")
        if size is not None and (np.shape(size) != (2,) or min(size) < 1):
            raise ValueError(f"{size=} must be (height, width), each 1 or more.")
        self.data_root = Path(data_root)
        self.video_backend = video_backend
        self.chunk_size = chunk_size
        self.image_transforms = image_transforms
        self.on_error = on_error
        self._action_offsets = _offsets("action_offsets", action_offsets, range(chunk_size))
        self._observation_offsets = _offsets("observation_offsets", observation_offsets, [0])
        self._has_history = observation_offsets is not None

        index = self._read_index(Path(index_path))
        if not self.data_root.is_dir():
            remedy = "Give the folder that the index's paths start at, or mount it."
            raise BadInput("data_root_missing", data_root, "There is no such folder.", remedy)
        root, hashed = os.path.abspath(data_root), check_files == "content"
        listed = listing(
            index, lambda files: RawFiles(root, files, Path(index_path), check_content=hashed)
        )
        chosen = [place for place, own in enumerate(listed.splits) if split in ("all", own)]
        if split == "validation" and not chosen:
            raise ValueError(f"{index_path} holds out no episode, so {split=} would be empty.")
        unused = 0 if episode_ends else chunk_size
        sampled = [place for place in chosen if listed.lengths[place] > unused]
        if short := [place for place in chosen if listed.lengths[place] <= unused]:
            warnings.warn(
                f"{index_path}: {len(short):,} of {counted(len(chosen), 'episode')} give no "
                f"sample, having no more steps than {chunk_size=}. The first is at position "
                f"{short[0]:,}. Pass episode_ends=True to sample every step.",
                stacklevel=2,
            )
        self._entries = listed.entries(sampled)
        self._bounds = np.cumsum([0, *(listed.lengths[place] - unused for place in sampled)])
        weights = np.array([listed.weights[place] for place in sampled], np.float64)
        if not (np.isfinite(weights) & (weights > 0)).all():
            cause = "An episode's `weight` is not a finite number above 0."
            raise BadInput("index_invalid", index_path, cause, REBUILD)
        episode_weights = EpisodeWeights(np.diff(self._bounds), weights)
        is_weighted = weighted and split != "validation" and not episode_weights.are_equal
        self.episode_weights = episode_weights if is_weighted else None
        self._repeats: Repeats | tuple[int, ...] = Repeats(episode_weights) if is_weighted else ()

        self.fps = int(index.fps) if index.fps == int(index.fps) else index.fps
        self.tasks = index.tasks
        sizes = {key: (size[0], size[1]) if size else own for key, own in listed.sizes.items()}
        self._camera_keys = list(sizes)
        self._columns = {name: feature_key(name) for name in listed.features if name != ACTION}
        self.meta = DatasetMeta(
            root=self.data_root,
            stats=read_stats(Path(stats_path)) if stats_path else {},
            task_texts=index.tasks,
            episodes={
                "dataset_from_index": self._bounds[:-1].copy(),
                "dataset_to_index": self._bounds[1:].copy(),
            },
            fps=self.fps,
            sizes=sizes,
            columns={feature_key(name): feature for name, feature in listed.features.items()},
            total_episodes=len(chosen),
            total_frames=sum(listed.lengths[place] for place in chosen),
            repo_id=f"{self._NAME}/local",
            robot_type=listed.robot_type,
        )
        self._files = listed.files
        fitted = [own if size or listed.is_sized else None for own in sizes.values()]
        folder, codecs = cache_folder(Path(index_path), index) if cache is True else (cache, [])
        self.cache = None
        if folder:
            folder, wanted = Path(folder).absolute(), list(sizes.values())
            is_resized = sizes != listed.sizes
            self.cache = open_cache(
                folder, self._entries, self._files, wanted, is_resized=is_resized, codecs=codecs
            )
        self._readers = Readers(
            ReaderSettings(self._files, seeker_class(video_backend), fitted, uint8, self.cache)
        )

    @classmethod
    def open(cls, folder: str | Path, data_root: str | Path | None = None, **options: Any) -> Self:
        """Opens a built training set.

        Args:
            folder: Holds index.json and stats.json, such as `out/sets/mugs`.
            data_root: As for the class, if the index was moved away from the raw data.
            **options: As for the class.
        """
        index_path = Path(folder, INDEX_FILE)
        root = data_root or read_data_root(index_path)
        return cls(root, index_path, Path(folder, STATS_FILE), **options)

    # What lerobot's trainer reads beside `meta`: no subset of episodes, so no map of their rows.
    episodes = None
    absolute_to_relative_idx = None
    video = True

    @property
    def num_episodes(self) -> int:
        """Those that give a sample."""
        return len(self._entries)

    @property
    def num_frames(self) -> int:
        """The distinct samples, which is `len(self)` unless the set has weights."""
        return int(self._bounds[-1])

    @property
    def features(self) -> dict[str, dict[str, Any]]:
        return self.meta.features

    @property
    def camera_keys(self) -> list[str]:
        return self.meta.camera_keys

    @property
    def video_frame_keys(self) -> list[str]:
        return self.meta.camera_keys

    def __len__(self) -> int:
        return self.num_frames + len(self._repeats)

    def __repr__(self) -> str:
        return (
            f"{self._NAME}(data_root={str(self.data_root)!r}, episodes={self.num_episodes}, "
            f"frames={self.num_frames:,}, tasks={len(self.tasks)}, "
            f"video_backend={self.video_backend!r})"
        )

    def __getitem__(self, index: SupportsIndex) -> Sample:
        requested = number = self._number(index)
        for attempt in range(_RESAMPLES):
            try:
                return self._sample(number)
            except SampleError as failure:
                if self.on_error == "raise":
                    raise
                number = random.Random(requested * _RESAMPLES + attempt).randrange(self.num_frames)
                warnings.warn(f"{failure} Sample {number} takes its place.", stacklevel=2)
        return self._sample(number)

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[Sample]:
        """A DataLoader's batch, read in order so that neighbours share their decoding."""
        order = sorted(range(len(indices)), key=lambda place: self._number(indices[place]))
        if self.image_transforms is None and SharedBatch.is_possible():
            batch = SharedBatch(len(indices), self._camera_keys)
            samples = {place: batch.put(place, self[indices[place]]) for place in order}
        else:
            samples = {place: self[indices[place]] for place in order}
        return [samples[place] for place in range(len(indices))]

    def source(self, index: SupportsIndex) -> SampleSource:
        """The raw files and frames behind a sample.

        Args:
            index: A sample's number, such as its own "index".
        """
        entry, frame = self._locate(self._number(index))
        step, pictures = entry.step(frame), {}
        for key, listed in zip(self._camera_keys, self._readers.mine().cameras(entry), strict=True):
            position = listed.position(step)
            pictures[key] = _place(self._files.camera(listed, [position]), position)
        actions = self._files.signals(entry.episode).signals[ACTION]
        row = _place(actions, actions.position(step))
        return SampleSource(entry.episode.id, entry.raw_step(frame), row, pictures)

    def _read_index(self, path: Path) -> Index | SetIndex:
        return read_index(path)

    def _time_and_episode(self, entry: Entry, rows: Rows, frame: int) -> tuple[float, int | None]:
        return frame / self.fps, entry.position

    def _number(self, index: SupportsIndex) -> int:
        """The sample's own number, also where `index` is that of a repeat."""
        number = operator.index(index)
        if 0 <= number < self.num_frames:
            return number
        if not -len(self) <= number < len(self):
            raise IndexError(f"There is no sample {number}: the dataset has {len(self):,}.")
        number %= len(self)
        return number if number < self.num_frames else self._repeats[number - self.num_frames]

    def _locate(self, number: int) -> tuple[Entry, int]:
        place = int(self._bounds.searchsorted(number, side="right")) - 1
        return self._entries[place], number - int(self._bounds[place])

    def _sample(self, number: int) -> Sample:
        entry, frame = self._locate(number)
        seen, acted = frame + self._observation_offsets, frame + self._action_offsets
        seen_rows, acted_rows = (frames.clip(0, entry.num_frames - 1) for frames in (seen, acted))
        reader = self._readers.mine()
        try:
            rows = reader.rows(entry)
            pictures = reader.pictures(entry, seen_rows.tolist())
        except FindingError as failure:
            where = f"frame {entry.raw_step(frame)} of {entry.episode.id}"
            raise SampleError(f"Cannot read sample {number}, {where}. {failure}") from None

        sample: Sample = dict(zip(self._camera_keys, pictures, strict=True))
        others: Sample = {}
        for name, key in self._columns.items():
            if key.startswith("observation."):
                sample[key] = _values(rows[name][seen_rows])
            else:
                others[key] = _values(rows[name][[frame]])[0]
        if self._has_history:
            sample |= {f"{key}_is_pad": torch.from_numpy(seen != seen_rows) for key in sample}
        else:
            sample = {key: value[0] for key, value in sample.items()}
        if self.image_transforms is not None:
            sample |= {key: self.image_transforms(sample[key]) for key in self._camera_keys}
        _, task, task_index = next(run for run in reversed(entry.tasks) if run[0] <= frame)
        seconds, episode_index = self._time_and_episode(entry, rows, frame)
        return {
            **sample,
            **others,
            ACTION: torch.from_numpy(rows[ACTION][acted_rows]),
            f"{ACTION}_is_pad": torch.from_numpy(acted != acted_rows),
            "task": task,
            "task_index": torch.tensor(task_index),
            "timestamp": torch.tensor(seconds),
            "frame_index": torch.tensor(frame),
            "episode_index": torch.tensor(episode_index),
            "index": torch.tensor(number),
        }


class SO100Dataset(RobotDataset):
    """`RobotDataset` for an SO-100 set, with the same arguments, as the original script has it.

    Its cameras are `observation.images.image` and `observation.images.image2`. A sample's
    `timestamp` is the recorded one, and its `episode_index` counts within its own dataset.
    """

    _NAME = "SO100Dataset"

    def _read_index(self, path: Path) -> Index:
        if isinstance(index := read_index(path), SetIndex):
            raise ValueError(
                f"{path} is the index of a general set, not of an SO-100 set. "
                f"Use robo_assets.RobotDataset.open({str(path.parent)!r})."
            )
        return index

    def _time_and_episode(self, entry: Entry, rows: Rows, frame: int) -> tuple[float, int | None]:
        return float(rows[TIMESTAMP][frame]), entry.own_index


def _values(rows: NDArray[Any]) -> torch.Tensor | list[Any]:
    """(N, D) numbers as a tensor; texts as a list, in which a blank is "" so that it collates."""
    if rows.dtype != object:
        return torch.from_numpy(rows)
    texts = [[text or "" for text in row] for row in rows]
    return [row[0] if len(row) == 1 else row for row in texts]


def _check_choice(name: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name}={value!r} is not known. {did_you_mean(str(value), choices)}")


def _offsets(
    name: str, requested: Sequence[int] | None, default: Sequence[int]
) -> NDArray[np.int64]:
    offsets = np.array(default if requested is None else requested)
    if offsets.ndim != 1 or offsets.dtype.kind != "i":
        raise ValueError(f"{name}={requested!r} must be one or more whole numbers of frames.")
    return offsets


def _place(stream: Stream, position: int) -> tuple[Path, int]:
    [(path, frame_or_row)] = places_of(stream, [position])
    return Path(path), frame_or_row
