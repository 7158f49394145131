"""What a demo holds for a replay. Reading it needs no MuJoCo."""

from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.formats import hdf5

EXTRACT_PICTURES = (
    "Add its pictures with your own simulator, as robomimic's dataset_states_to_obs.py does, or "
    "exclude the demo."
)
# They load code, or further XML that would pass unchecked.
_REFUSED_TAGS = {"extension", "plugin", "include", "model", "attach"}


@dataclass(frozen=True)
class SimulatedDemo:
    path: str
    name: str
    model: ElementTree.Element
    states: NDArray[Any]  # a row is the time, qpos, qvel, and perhaps the actuators' state

    @property
    def cameras(self) -> list[str]:
        names = (camera.get("name") for camera in self.model.iter("camera"))
        return [name for name in names if name]


def read_demo(path: str, group: str) -> SimulatedDemo:
    """`group` is `data/demo_3`, or just `demo_3`."""
    name = group.rpartition("/")[2]
    with hdf5.open_hdf5(path) as file:
        demo = hdf5.group_at(path, file, group if "/" in group else f"data/{group}")
        xml = None if demo is None else hdf5.text_attribute(demo, "model_file")
        states = None if demo is None else hdf5.array_at(path, demo, "states")

    if states is None or states.ndim != 2 or not states.size or states.dtype.kind != "f":
        cause = f"{name} has no table of `states` to replay."
        raise BadInput("replay_states_invalid", path, cause, "Copy the file again, or exclude it.")
    if not xml:
        raise invalid_model(path, name, "is absent")
    try:
        model = ElementTree.fromstring(xml)
    except ElementTree.ParseError as cause:
        raise invalid_model(path, name, f"is not XML ({cause})") from None
    if model.tag != "mujoco":
        raise invalid_model(path, name, "is not a MuJoCo model")
    if refused := _REFUSED_TAGS & {element.tag.lower() for element in model.iter()}:
        raise invalid_model(path, name, f"has <{min(refused)}>, which a replay does not load")
    return SimulatedDemo(path, name, model, states)


def invalid_model(path: str, name: str, what: str) -> BadInput:
    cause = f"The `model_file` of {name} {what}."
    return BadInput("replay_model_invalid", path, cause, EXTRACT_PICTURES)
