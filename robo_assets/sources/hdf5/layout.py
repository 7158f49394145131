"""A layout that is only a mapping, by the keys with which the config can override it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec.structs import replace

from robo_assets.sources.hdf5.settings import NEXT_STATE, FileSettings


@dataclass(frozen=True, kw_only=True)
class Layout:
    """As it stands it knows nothing, and leaves all to the config. It describes one episode."""

    name: str = "mapped"
    action: Sequence[str] = ()  # none, beside a state, means that it is the next state
    state: Sequence[str] = ()
    cameras: dict[str, str] = field(default_factory=dict)
    control: Literal["absolute", "delta"] | None = None
    bgr: bool | None = False  # None where the user must say
    fps: float | None = None
    task: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    simulated: bool = False
    has_final_observation: bool = False  # a row more than there are actions
    # What a user who is asked for one of these should know.
    about_rate: str = "The file has no attribute `fps`."
    about_state: str = "Record one."
    about_bgr: str = ""

    def completing(self, given: FileSettings) -> FileSettings:
        """The config's settings, with the layout's cameras and kind of action where it has none."""
        settings = replace(given, bgr=self.bgr if given.bgr is None else given.bgr)
        if given.cameras is None:
            cameras = {key: name for key, name in self.cameras.items() if not given.ignores(name)}
            settings = replace(settings, cameras=cameras)
        if given.action is None and not self.action:
            return replace(settings, action=NEXT_STATE)
        if given.action is None:
            return replace(settings, control=given.control or self.control)
        return settings

    @property
    def assumed(self) -> list[str]:
        """The settings that come from its recorder's convention, unless the config gives them."""
        if not (self.action or self.state):
            return []
        known = {"action": True, "bgr": self.bgr is not None, "state": bool(self.state)}
        return [setting for setting, is_known in known.items() if is_known]
