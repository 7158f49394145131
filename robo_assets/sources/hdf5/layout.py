"""What a recorder's layout tells of an episode. The config overrides it by the same keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from robo_assets.episode.record import Pairing
from robo_assets.formats.depth.format import DepthUnit


@dataclass(frozen=True, kw_only=True)
class Layout:
    """As it stands it knows nothing, and leaves all to the config. It describes one episode."""

    name: str = "mapped"
    action: Sequence[str] = ()  # none, beside a state, means that it is the next state
    state: Sequence[str] = ()
    state_parts: Mapping[str, Sequence[str]] | None = None  # each with its dimensions' names
    cameras: dict[str, str] = field(default_factory=dict)  # other pictures are found by their shape
    columns: dict[str, str] = field(default_factory=dict)  # those whose meaning is known
    duplicates: Sequence[str] = ()  # arrays that only repeat what others hold
    unclocked: Sequence[str] = ()  # groups whose rows come at no steady rate, so none is asked for
    control: Literal["absolute", "delta"] | None = None
    bgr: bool | None = False  # of its encoded pictures; None where the user must say
    upside_down: bool = False
    depth_unit: DepthUnit | None = None
    fps: float | None = None  # that the file states in the layout's own way
    usual_fps: float | None = None  # its recorder's, for a file that states none
    task: str = ""
    robot_type: str | None = None
    pairing: Pairing = "before"
    # Arrays and groups that belong to their row's observation, and to its action.
    with_observation: Sequence[str] = ("obs", "observation", "observations")
    with_action: Sequence[str] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    file_metadata: dict[str, Any] = field(default_factory=dict)  # that all its episodes inherit
    simulated: bool = False
    has_final_observation: bool = False  # a row more than there are actions

    # By setting, a sentence on each of the above that only the recorder's marks tell.
    conventions: dict[str, str] = field(default_factory=dict)

    # What a user who is asked for one of these should know.
    about_rate: str = "The file states none."
    about_state: str = "Record one."
    about_bgr: str = ""
