"""Puts our dataset into lerobot's trainer, which has no hook for one."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from lerobot.scripts import lerobot_train
from lerobot.transforms import ImageTransforms
from lerobot.utils.constants import ACTION, IMAGENET_STATS, OBS_STATE
from numpy.typing import NDArray
from torch.utils.data import Dataset, Subset

from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.loaders.dataset import RobotDataset
from robo_assets.loaders.index_file import read_index
from robo_assets.loaders.meta import DatasetMeta
from robo_assets.loaders.sample import Sample
from robo_assets.loaders.sampler import RunSampler
from robo_assets.loaders.weights import EpisodeWeights
from robo_assets.sets.index import INDEX_FILE, STATS_FILE

_TESTED_VERSION = "0.6.1"
_STATS_BY_MODE = {
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}
_REFUSED_FLAGS = {
    "--dataset.episodes": "Choose episodes with the training set's `where`.",
    "--dataset.eval_split": "Hold out episodes with the training set's `validation_share`.",
    "--job.target": "The raw data is on this machine.",
}


def train(folder: Path, flags: Sequence[str], *, run_length: int, **options: Any) -> None:
    """Runs `lerobot-train` with `flags`; `options` are RobotDataset's."""
    if not all(
        hasattr(lerobot_train, n) for n in ("make_train_eval_datasets", "EpisodeAwareSampler")
    ):
        raise RoboAssetsError(
            f"The trainer of lerobot {version('lerobot')} is not one that we know. "
            f"Install lerobot=={_TESTED_VERSION}."
        )
    flag_names = {flag.partition("=")[0] for flag in flags}
    for flag in flag_names & _REFUSED_FLAGS.keys():
        raise UsageError(f"{flag} does not apply to a training set. {_REFUSED_FLAGS[flag]}")
    index = read_index(folder / INDEX_FILE)
    held_out = sum(episode.split == "validation" for episode in index.episodes)
    defaults = {
        "--dataset.repo_id": f"robo-assets/{index.name or 'local'}",
        "--dataset.video_backend": "pyav",
        # lerobot evaluates only if this is above 0.
        "--dataset.eval_split": held_out / max(1, len(index.episodes)),
    }
    del index
    sys.argv[1:] = [*flags, *(f"{k}={v}" for k, v in defaults.items() if k not in flag_names)]
    lerobot_train.make_train_eval_datasets = partial(_datasets, folder, run_length, options)
    av.logging.set_level(None)  # as torchvision leaves it, each video that we open logs an error
    lerobot_train.main()


def _datasets(
    folder: Path, run_length: int, options: dict[str, Any], config: Any
) -> tuple[RobotDataset, Dataset[Sample] | None]:
    wanted, policy = config.dataset, config.trainable_config
    if wanted.streaming or wanted.episodes is not None:
        raise UsageError(
            "`dataset.streaming` and `dataset.episodes` do not apply to a training set."
        )
    if wanted.video_backend not in ("pyav", "torchcodec"):
        raise UsageError(f"--dataset.video_backend={wanted.video_backend}: use pyav or torchcodec.")
    if policy.action_delta_indices is None:
        raise UsageError(f"{policy.type} takes no chunk of actions, as every sample here has.")
    if getattr(policy, "use_relative_actions", False):
        raise UsageError(
            "The policy would subtract the state after the set's statistics were made: they are "
            "those of absolute actions, or of actions that are relative already. Give "
            "--policy.use_relative_actions=false, and name the joints in the set's "
            "`relative_actions`."
        )
    open_split = partial(
        _TrainerDataset.open,
        folder,
        wanted.root,
        video_backend=wanted.video_backend,
        episode_ends=True,
        uint8=True,
        action_offsets=policy.action_delta_indices,
        observation_offsets=policy.observation_delta_indices,
        **options,
    )
    augment = ImageTransforms(wanted.image_transforms) if wanted.image_transforms.enable else None
    training = open_split(image_transforms=augment)
    if cache := training.cache:
        print(f"note: Pictures come from the {cache.codec} cache {cache.folder}.", file=sys.stderr)
    if training.meta.columns[ACTION].control == "relative":
        print(
            "note: The policy learns relative actions, so add the state to what it gives.",
            file=sys.stderr,
        )
    if weights := training.episode_weights:
        print("note: Samples are drawn by the set's weights.", file=sys.stderr)
    if weights or run_length > 1:
        sampler = partial(_TrainerRuns, run_length=run_length, weights=weights)
        lerobot_train.EpisodeAwareSampler = sampler
    if config.resume and options.get("size") is None:
        _check_resumed_size(training.meta.sizes, policy)
    if wanted.use_imagenet_stats:
        for key in set(training.camera_keys) - set(training.meta.depth_keys):
            training.meta.stats[key] = {name: torch.tensor(v) for name, v in IMAGENET_STATS.items()}
    _hide_further_columns(training.meta)
    _check_stats(folder / STATS_FILE, training.meta, policy)
    if OBS_STATE not in training.meta.features:
        print("note: The set has no state, so the policy gets an empty one.", file=sys.stderr)
        training.meta.features[OBS_STATE] = {"dtype": "float32", "shape": [0], "names": []}
    if not wanted.eval_split:
        return training, None
    validation = open_split(split="validation")
    if 0 < config.max_eval_samples < len(validation):
        spread = np.linspace(0, len(validation) - 1, config.max_eval_samples).astype(int)
        return training, Subset(validation, spread.tolist())
    return training, validation


def _check_resumed_size(sizes: Mapping[str, tuple[int, int]], policy: Any) -> None:
    """A checkpoint does not hold `--size`, and most policies take any size without a word."""
    for key, size in sizes.items():
        camera = (policy.input_features or {}).get(key)
        if camera is not None and tuple(camera.shape[1:]) != size:
            raise UsageError(
                f"The checkpoint's policy has pictures of {camera.shape[1]}x{camera.shape[2]}, and "
                f"the set of {size[0]}x{size[1]}. Give --size, with the size that the run has used "
                "so far."
            )


def _hide_further_columns(meta: DatasetMeta) -> None:
    """lerobot would make inputs and outputs of these, and the set has no statistics of them."""
    for key in meta.depth_keys:
        del meta.features[key]
        print(f"note: The policy does not get the depth map {key}.", file=sys.stderr)
    for key in meta.columns.keys() - {OBS_STATE, ACTION}:
        del meta.features[key]
        if key.startswith(("observation", "action")):
            print(f"note: The policy does not get the further column {key}.", file=sys.stderr)


def _check_stats(path: Path, meta: DatasetMeta, policy: Any) -> None:
    """lerobot leaves a feature without statistics as it is, and says nothing."""
    modes = {
        getattr(kind, "name", kind): mode for kind, mode in policy.normalization_mapping.items()
    }
    kinds = {OBS_STATE: "STATE", ACTION: "ACTION", **dict.fromkeys(meta.camera_keys, "VISUAL")}
    for key in filter(meta.features.__contains__, kinds):
        needed = _STATS_BY_MODE.get(getattr(modes.get(kinds[key]), "name", ""), ())
        if missing := [name for name in needed if name not in meta.stats.get(key, {})]:
            remedy = (
                "Keep --dataset.use_imagenet_stats=true, and normalise pictures with MEAN_STD."
                if key in meta.camera_keys
                else "Build the set with `robo-assets build`."
            )
            raise RoboAssetsError(
                f"{path}: {policy.type} needs {' and '.join(missing)} of {key}. {remedy}"
            )


class _TrainerDataset(RobotDataset):
    """lerobot's policies read `observation.state` even where the dataset lists none."""

    def __len__(self) -> int:
        """Without the repeats, as `_TrainerRuns` applies the weights."""
        return self.num_frames

    def _sample(self, number: int) -> Sample:
        history = self._layout.observation_offsets.shape if self._layout.has_history else ()
        return {OBS_STATE: torch.empty(*history, 0)} | super()._sample(number)


class _TrainerRuns:
    """RunSampler with the arguments of lerobot's sampler. accelerate deals its batches to ranks.

    It has no `set_epoch`, which accelerate would call with 0 after a resume.
    """

    def __init__(
        self,
        starts: NDArray[np.int64],
        stops: NDArray[np.int64],
        *,
        run_length: int,
        weights: EpisodeWeights | None,
        drop_n_last_frames: int,
        seed: int,
        **_same_for_every_set: Any,
    ) -> None:
        self._starts = starts
        self._bounds = np.cumsum([0, *np.maximum(stops - starts - drop_n_last_frames, 0)])
        weights = weights and EpisodeWeights(np.diff(self._bounds), weights.weights)
        self.episode_weights = weights
        self._runs = RunSampler(self, run_length=run_length, seed=seed, rank=0, world_size=1)
        self.load_state_dict = self._runs.load_state_dict

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def __iter__(self) -> Iterator[int]:
        for number in self._runs:
            episode = self._bounds.searchsorted(number, side="right") - 1
            yield int(self._starts[episode] + number - self._bounds[episode])
