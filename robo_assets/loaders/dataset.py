"""The PyTorch dataset over a training set's index, which reads the raw files in place."""

import operator
import os
import random
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Self, SupportsIndex

import torch
from msgspec.structs import replace
from torch.utils.data import Dataset

from robo_assets.core.errors import BadInput, FindingError
from robo_assets.core.named_paths import named_path
from robo_assets.core.names import counted
from robo_assets.episode.record import ACTION, STATE
from robo_assets.loaders.arguments import (
    check_choice,
    check_chunk_size,
    check_size,
    checked_offsets,
)
from robo_assets.loaders.cache import open_cache
from robo_assets.loaders.cache_folder import cache_folder
from robo_assets.loaders.chunk_statistics import ChunkStatistics
from robo_assets.loaders.index_file import read_contents, read_data_root, read_stats
from robo_assets.loaders.meta import DatasetMeta
from robo_assets.loaders.numbering import Numbering
from robo_assets.loaders.raw_files import RawFiles
from robo_assets.loaders.readers import Readers, ReaderSettings, Rows, seeker_class
from robo_assets.loaders.repeats import Repeats
from robo_assets.loaders.sample import Sample, SampleError, SampleLayout
from robo_assets.loaders.sample_source import SampleSource, sample_source
from robo_assets.loaders.shared_batch import SharedBatch
from robo_assets.loaders.weights import EpisodeWeights
from robo_assets.sets.contents import Entry, SetContents
from robo_assets.sets.index import INDEX_FILE, STATS_FILE, camera_key, feature_key
from robo_assets.storage import is_folder

_RESAMPLES = 10


class LeftOutWarning(UserWarning):
    """The index has left out episodes that disagree with its own, as in their units."""


class RobotDataset(Dataset[Sample]):
    """One sample is a frame from each camera, the robot's state and the next `chunk_size` actions.

    It reads any training set: `RobotDataset.open("data/out/sets/mugs")`. Values are not
    normalised; `meta.stats` has what a policy needs for that. See docs/training.md.

    The first `num_frames` indices give each sample once. A set with weights goes on to repeat its
    heavier samples, so that any uniform shuffle of `len(dataset)` indices follows the weights.

    A sample is a dict:
        observation.images.<camera>: (3, H, W), float32 in [0, 1]. Depth is (1, H, W), in mm.
        observation.state: (S,), float32, if the set has a state.
        action: (chunk_size, A), float32; action_is_pad: (chunk_size,), bool. With the set's
            `relative_actions`, those joints are less the state at the sample's own frame.
        each further column: in its own shape and type, or a str.
        task: str. task_index, timestamp, frame_index, episode_index, index: scalar tensors.

    Args:
        data_root: where the index's paths start: the home, or an SO-100 set's LeRobot folder.
        index_path, stats_path: the set's index.json and stats.json.
        video_backend: "pyav" or "torchcodec"; both give the same frames.
        chunk_size: how many actions a sample has.
        image_transforms: applied to each camera's tensor, but not to depth.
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
        check_choice("video_backend", video_backend, "pyav", "torchcodec")
        check_choice("split", split, "train", "validation", "all")
        check_choice("on_error", on_error, "raise", "resample")
        check_choice("check_files", check_files, "content", "size")
        check_chunk_size(chunk_size)
        check_size(size)
        has_history = observation_offsets is not None
        if action_offsets is None:
            action_offsets = range(chunk_size)
        if observation_offsets is None:
            observation_offsets = [0]
        to_actions = checked_offsets("action_offsets", action_offsets)
        to_observations = checked_offsets("observation_offsets", observation_offsets)
        self.data_root = Path(named_path(os.fspath(data_root)))
        self.video_backend = video_backend
        self.chunk_size = chunk_size
        self.image_transforms = image_transforms
        self.on_error = on_error

        index_path = Path(index_path)
        root = os.path.abspath(self.data_root)
        contents = self._read_contents(index_path, root)
        if not is_folder(self.data_root):
            remedy = "Give the folder that the index's paths start at, or mount it."
            raise BadInput("data_root_missing", data_root, "There is no such folder.", remedy)
        if contents.left_out:
            warnings.warn(_left_out_warning(index_path, contents), stacklevel=2)
        check_content = check_files == "content"
        self._files = RawFiles(root, contents.files, index_path, check_content=check_content)
        self._numbering = Numbering(
            contents, index_path, split=split, chunk_size=chunk_size, episode_ends=episode_ends
        )
        self._entries = contents.entries(self._numbering.positions.tolist())

        self.episode_weights: EpisodeWeights | None = None
        self._repeats: Repeats | tuple[int, ...] = ()
        if weighted and split != "validation" and not self._numbering.weights.are_equal:
            self.episode_weights = self._numbering.weights
            self._repeats = Repeats(self.episode_weights)

        own_sizes = {camera_key(camera): own for camera, own in contents.sizes.items()}
        sizes = dict.fromkeys(own_sizes, (size[0], size[1])) if size else own_sizes
        # What comes as a text is no longer an index.
        keys = {
            name: name.removesuffix("_index") if one.text_list == "subtasks" else feature_key(name)
            for name, one in contents.features.items()
        }
        self._layout = SampleLayout(
            camera_keys=list(sizes),
            column_keys={name: key for name, key in keys.items() if name != ACTION},
            tensor_shapes={name: one.axes for name, one in contents.features.items() if one.axes},
            action_offsets=to_actions,
            observation_offsets=to_observations,
            has_history=has_history,
        )
        self.fps = int(contents.fps) if contents.fps == int(contents.fps) else contents.fps
        self.tasks = contents.tasks
        self.meta = DatasetMeta(
            root=self.data_root,
            stored_stats=read_stats(Path(stats_path)) if stats_path else {},
            task_texts=contents.tasks,
            episodes={
                "dataset_from_index": self._numbering.bounds[:-1].copy(),
                "dataset_to_index": self._numbering.bounds[1:].copy(),
            },
            fps=self.fps,
            sizes=sizes,
            columns={
                keys[name]: replace(one, dtype="float32") if name in (STATE, ACTION) else one
                for name, one in contents.features.items()
            },
            total_episodes=self._numbering.total_episodes,
            total_frames=self._numbering.total_frames,
            repo_id=f"{self._NAME}/local",
            robot_type=contents.robot_type,
            depth_keys=list(map(camera_key, contents.depth)),
            chunk_stats=self._chunk_statistics(contents),
        )

        self.cache = None
        folder, codecs = cache_folder(index_path, contents) if cache is True else (cache, [])
        if folder:
            self.cache = open_cache(
                Path(folder).absolute(),
                self._entries,
                self._files,
                list(sizes.values()),
                is_resized=sizes != own_sizes,
                codecs=codecs,
            )
        # None leaves a camera's pictures at the size that they were recorded in.
        fit_to = [own if size or contents.asset else None for own in sizes.values()]
        self._readers = Readers(
            ReaderSettings(self._files, seeker_class(video_backend), fit_to, uint8, self.cache)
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

    # lerobot's trainer reads these beside `meta`. No subset is taken, so no rows are mapped.
    episodes = None
    absolute_to_relative_idx = None
    video = True

    @property
    def num_episodes(self) -> int:
        """How many episodes give a sample."""
        return len(self._entries)

    @property
    def num_frames(self) -> int:
        """How many distinct samples there are. It is `len(self)` unless the set has weights."""
        return self._numbering.num_samples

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
        requested = self._number(index)
        number = requested
        for attempt in range(_RESAMPLES):
            try:
                return self._sample(number)
            except SampleError as failure:
                if self.on_error == "raise":
                    raise
                # The seed makes every run and every worker take the same substitute.
                seed = requested * _RESAMPLES + attempt
                number = random.Random(seed).randrange(self.num_frames)
                warnings.warn(f"{failure} Sample {number} takes its place.", stacklevel=2)
        return self._sample(number)

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[Sample]:
        """Reads a DataLoader's batch in order, so that neighbours share their decoding."""
        order = sorted(range(len(indices)), key=lambda place: self._number(indices[place]))
        if self.image_transforms is None and SharedBatch.is_possible():
            batch = SharedBatch(len(indices), self._layout.camera_keys)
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
        streams = self._readers.mine().cameras(entry)
        cameras = dict(zip(self._layout.camera_keys, streams, strict=True))
        return sample_source(entry, frame, cameras, self._files)

    def _chunk_statistics(self, contents: SetContents) -> ChunkStatistics | None:
        """None where stats.json is right: it has those of each row less its own state."""
        action, offsets = contents.features[ACTION], self._layout.action_offsets
        if action.control != "relative" or offsets.tolist() == [0]:
            return None
        training = [place for place, split in enumerate(contents.splits) if split == "train"]
        entries = contents.entries(training)
        if not any(entry.episode.signals[ACTION].relative_to for entry in entries):
            return None  # they were recorded so
        return ChunkStatistics(entries, self._files, offsets, action.dim)

    def _read_contents(self, path: Path, data_root: str) -> SetContents:
        return read_contents(path, data_root)

    def _time_and_episode(self, entry: Entry, rows: Rows, frame: int) -> tuple[float, int]:
        """A sample's `timestamp` and `episode_index`."""
        return frame / self.fps, entry.position

    def _number(self, index: SupportsIndex) -> int:
        """The sample's own number, also where `index` is negative or that of a repeat."""
        number = operator.index(index)
        if 0 <= number < self.num_frames:
            return number
        if not -len(self) <= number < len(self):
            raise IndexError(f"There is no sample {number}: the dataset has {len(self):,}.")
        if number < 0:
            number += len(self)
        if number < self.num_frames:
            return number
        return self._repeats[number - self.num_frames]

    def _locate(self, number: int) -> tuple[Entry, int]:
        place, frame = self._numbering.locate(number)
        return self._entries[place], frame

    def _sample(self, number: int) -> Sample:
        entry, frame = self._locate(number)
        reader = self._readers.mine()
        try:
            rows = reader.rows(entry)
            observations = self._layout.observations(reader, entry, rows, frame)
        except FindingError as failure:
            where = f"frame {entry.raw_step(frame)} of {entry.episode.id}"
            raise SampleError(f"Cannot read sample {number}, {where}. {failure}") from None
        if self.image_transforms is not None:
            for key in self._layout.camera_keys:
                if key not in self.meta.depth_keys:
                    observations[key] = self.image_transforms(observations[key])
        task, task_index = entry.task_at(frame)
        seconds, episode_index = self._time_and_episode(entry, rows, frame)
        return {
            **observations,
            **self._layout.further_columns(rows, frame),
            **self._layout.actions(entry, rows, frame),
            "task": task,
            "task_index": torch.tensor(task_index),
            "timestamp": torch.tensor(seconds),
            "frame_index": torch.tensor(frame),
            "episode_index": torch.tensor(episode_index),
            "index": torch.tensor(number),
        }


def _left_out_warning(index_path: Path, contents: SetContents) -> LeftOutWarning:
    return LeftOutWarning(
        f"{index_path} holds {counted(len(contents.lengths), 'episode')}. "
        f"{' '.join(contents.left_out)} To choose the group, give a `where` under [so100]: see "
        "set_group_left_out in `robo-assets findings`."
    )
