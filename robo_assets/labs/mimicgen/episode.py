"""A demo in robomimic's layout as an episode."""

import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from robo_assets.checks.reading import decode_cameras
from robo_assets.core.errors import BadInput, FindingError
from robo_assets.core.findings import Finding
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE, Episode, PictureFormat
from robo_assets.episode.stream import Locator, Stream, camera_stream
from robo_assets.formats import hdf5
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.hdf5 import Hdf5Datasets, Hdf5Pictures
from robo_assets.sources.hdf5 import robosuite_env
from robo_assets.sources.hdf5.robomimic import DemoFile
from robo_assets.sources.hdf5.settings import FileSettings

_STATE_PARTS = ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos")


def demo_episode(
    path: Path, demo: hdf5.Node, name: str, actions_shape: tuple[int, ...], environment: Any
) -> tuple[Episode, PictureFormat | None]:
    """Of the self-contained group `data/<name>`, as the catalog describes it: with stored names.

    `environment` is its file's `env_args`.
    """
    num_steps, place = actions_shape[0], f"data/{name}"
    action = Stream(
        name=ACTION,
        data=Locator.of(path, Hdf5Datasets([f"{place}/actions"])),
        dtype="float64",
        shape=(math.prod(actions_shape[1:]),),
        control=_control(environment),
    )
    streams = [action]
    observed = hdf5.group_at(path, demo, "obs")
    shapes = (
        [getattr(observed.get(part), "shape", None) for part in _STATE_PARTS]
        if observed
        else [None]
    )
    if all(shapes):
        dim = sum(math.prod(shape[1:]) for shape in shapes if shape)
        data = Locator.of(path, Hdf5Datasets([f"{place}/obs/{part}" for part in _STATE_PARTS]))
        streams.append(Stream(name=STATE, data=data, dtype="float64", shape=(dim,)))
    cameras = hdf5.picture_streams(path, demo, "obs") if observed else {}
    for key, pictures in cameras.items():
        data = Locator.of(path, Hdf5Pictures(f"{place}/obs/{key}"))
        streams.append(camera_stream(key, data, count=len(pictures)))
    hertz = robosuite_env.control_hertz(path, environment, "Mend its `env_args`.")
    episode = Episode(
        robot_type=robosuite_env.robot_type(environment),
        fps=hertz or robosuite_env.DEFAULT_HERTZ,
        num_steps=num_steps,
        streams=streams,
    )
    sizes = (PictureFormat(own.shape[2], own.shape[1], "raw") for own in cameras.values())
    return episode, next(sizes, None)


def read_episode(path: Path, name: str) -> Episode:
    """Upright, as in a set. Empty where the demo or its actions are absent."""
    with hdf5.open_hdf5(path) as file:
        demo = hdf5.group_at(path, file, f"data/{name}")
        actions = None if demo is None else hdf5.array_at(path, demo, "actions")
        if actions is None or not actions.ndim:
            return Episode()
        hdf5.check_self_contained(path, demo)
        environment = hdf5.json_attribute(file["data"], "env_args")
        episode = demo_episode(path, demo, name, actions.shape, environment)[0]
        upside_down = DemoFile(path, file["data"]).is_upside_down
        return episode.with_cameras(
            camera.with_options(Hdf5Pictures, upside_down=upside_down) for camera in episode.cameras
        )


def set_episodes(path: Path) -> Iterator[tuple[str, Episode | Finding]]:
    """Each demo by name, described as those in raw/hdf5 are, or else why it cannot be."""
    with hdf5.open_hdf5(path) as file, closing(EpisodeReader()) as reader:
        demos = DemoFile(path, file["data"])
        for name in hdf5.members(file["data"]):
            try:
                with hdf5.decoding(path):
                    yield name, _set_episode(reader, demos, name)
            except FindingError as failure:
                yield name, failure.finding


def _control(environment: Any) -> Literal["absolute", "delta", "unknown"]:
    if robosuite_env.has_other_control(environment):
        return "unknown"
    return "absolute" if robosuite_env.has_absolute_control(environment) else "delta"


def _set_episode(reader: EpisodeReader, demos: DemoFile, name: str) -> Episode:
    try:
        described = demos.describe(name, FileSettings())
        episode = described.episode
        # A campaign has no `rows_per_step` by which its user could align these.
        steps = described.steps
        if unaligned := [array for array, rows in steps.unaligned.items() if rows > steps.count]:
            episode = demos.describe(name, FileSettings(ignore=unaligned)).episode
            episode = episode.leaving_out(unaligned, left_out.NOT_BY_STEP)
    except BadInput as failure:
        # The selection keeps a demo with a faulty state, so only sets that need it fail.
        remedy = "Extract it again with robomimic's dataset_states_to_obs.py, or exclude it."
        lacks = {"state": f"{name}: {failure.finding.cause} {remedy}"}
        episode = replace(demos.describe(name, FileSettings(state=[])).episode, lacks=lacks)
    if "task" in episode.conventions or "task" in episode.lacks:
        episode = episode.with_task("")  # its worker's target says more than its environment
    if all(camera.size for camera in episode.cameras):
        return episode
    return decode_cameras(reader, episode).episode  # only decoding tells the size of JPEG pictures
