"""The layout of ManiSkill's recorder: groups such as `traj_7`, which a JSON file describes."""

from pathlib import Path
from typing import Any, Literal

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.limits import RATES, is_rate
from robo_assets.formats import hdf5
from robo_assets.formats.json_files import read_json
from robo_assets.formats.json_values import json_value
from robo_assets.sources.hdf5.attributes import GIVE_FPS
from robo_assets.sources.hdf5.discovery import description_beside
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.streams import text

_QPOS = "obs/agent/qpos"
_CAMERA_GROUPS = ("obs/sensor_data", "obs/image")  # of ManiSkill 3 and 2
_COLUMNS = {
    "next.reward": "rewards",
    "next.success": "success",
    "next.terminated": "terminated",
    "next.truncated": "truncated",
}
_COPY_BOTH = "Copy both files again from the same run."


def is_maniskill(path: Path, file: hdf5.Node) -> bool:
    first = next((name for name in hdf5.members(file) if name.startswith("traj_")), None)
    members = set(hdf5.members(hdf5.group_at(path, file, first))) if first else set()
    return "actions" in members and bool("env_states" in members or description_beside(path))


class ManiSkillFile:
    """Reads once what the JSON file says of the episodes."""

    def __init__(self, path: Path) -> None:
        self._path, self._json_path = path, description_beside(path)
        self._environment: dict[str, Any] = {}
        self._entries: dict[int, dict[str, Any]] = {}
        described = read_json(self._json_path) if self._json_path else {}
        self._shared: dict[str, Any] = {}
        if isinstance(described, dict):
            self._shared = json_value(
                {key: described[key] for key in described if key != "episodes"}
            )
        match described:
            case {"env_info": dict(environment)}:
                self._environment = environment
        match described:
            case {"episodes": list(entries)}:
                for entry in entries:
                    if isinstance(entry, dict) and isinstance(entry.get("episode_id"), int):
                        self._entries[entry["episode_id"]] = entry

    @property
    def findings(self) -> list[Finding]:
        if self._json_path:
            return []
        cause = "ManiSkill's JSON file is not beside it, so nothing tells which episodes failed."
        return [warning("maniskill_json", self._path, cause, _COPY_BOTH)]

    def layout(self, episode: hdf5.Node, number: int, *, needs_rate: bool) -> Layout:
        entry = self._entry(episode, number)
        has_state = hdf5.dataset_at(self._path, episode, _QPOS) is not None
        cameras = {
            camera: f"{group}/{camera}/rgb"
            for group in _CAMERA_GROUPS
            for camera in hdf5.members(hdf5.group_at(self._path, episode, group))
            if "rgb" in hdf5.members(hdf5.group_at(self._path, episode, f"{group}/{camera}"))
        }
        metadata = json_value(entry)
        match metadata:
            case {"info": {"success": success}}:  # where ManiSkill 2 has it
                metadata.setdefault("success", success)
        return Layout(
            name="maniskill",
            action=["actions"],
            state=[_QPOS] if has_state else [],
            cameras=cameras,
            columns=_COLUMNS,
            depth_unit="mm",
            control=_control(text(entry.get("control_mode"))),
            fps=self._stated_rate() if needs_rate else None,
            task=text(self._environment.get("env_id")),
            robot_type=self._robot(),
            metadata=metadata,
            file_metadata=self._shared,
            simulated=True,
            has_final_observation=True,
            conventions={
                "depth_unit": "Depth is in millimetres, as ManiSkill's cameras give it.",
                "state": f"The state is {_QPOS}, as is usual in ManiSkill.",
                "task": "The task is the environment's name.",
            },
            about_rate="It is the `control_freq` of the task's `sim_config` in ManiSkill.",
            about_state=f"It has no {_QPOS}. Add that with ManiSkill's replay_trajectory.",
        )

    def _entry(self, episode: hdf5.Node, number: int) -> dict[str, Any]:
        """Another run's would mark the wrong episodes as failed."""
        if not self._json_path:
            return {}
        if (entry := self._entries.get(number)) is None:
            cause = "The JSON file beside it does not list this episode."
            raise BadInput("maniskill_json", self._path, cause, _COPY_BOTH)
        actions = hdf5.dataset_at(self._path, episode, "actions")
        if actions is not None and actions.ndim:
            steps = entry.get("elapsed_steps", len(actions))
            if steps != len(actions):
                cause = f"It has {len(actions):,} actions, and its JSON file says {steps!r:.40}."
                raise BadInput("maniskill_json", self._path, cause, _COPY_BOTH)
        return entry

    def _robot(self) -> str | None:
        match self._environment.get("env_kwargs"):
            case {"robot_uids": list(robots)}:
                return "+".join(filter(None, map(text, robots))) or None
            case {"robot_uids": robot}:
                return text(robot) or None
        return None

    def _stated_rate(self) -> float | None:
        """Each task has a default of its own, so only a rate that was given to it is known."""
        match self._environment.get("env_kwargs"):
            case {"sim_config": {"control_freq": rate}} | {"control_freq": rate}:
                if is_rate(rate):
                    return float(rate)
                cause = f"Its JSON file's `control_freq` is {rate!r:.40}, not a rate {RATES}."
                raise BadInput("hdf5_rate", self._path, cause, GIVE_FPS)
        return None


def _control(mode: str) -> Literal["absolute", "delta"] | None:
    """Of a controller's name. Those that take velocities are neither."""
    if "vel" in mode:
        return None
    if "delta" in mode:
        return "delta"
    return "absolute" if mode in ("pd_joint_pos", "pd_ee_pose") else None
