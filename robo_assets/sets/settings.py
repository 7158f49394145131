"""The [sets.<name>] tables."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from robo_assets.core.limits import MAX_DIM
from robo_assets.core.settings import Folder, Settings
from robo_assets.sets.convert_rules import ConvertRule
from robo_assets.sets.transform_rules import check_cameras, check_joints
from robo_assets.sets.weight_rules import WeightRule

VALIDATION_SUFFIX = "_validation"  # of the folder of an export's held-out share

Rate = Annotated[float, Meta(gt=0, le=10_000)]
Side = Annotated[int, Meta(ge=1, le=8192)]
Share = Annotated[float, Meta(ge=0, lt=1)]
CacheCodec = Literal["lossless", "jpeg"]

_NAME = re.compile(r"\w[\w-]{0,63}")
_TRANSFORM = re.compile(r"(?!\d)\w+(\.(?!\d)\w+)*:(?!\d)\w+")


def check_name(kind: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError(f"Name the {kind} {name!r} with up to 64 letters, digits, _ and -")


class SetSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    where: Annotated[str, Meta(description="SQL condition on the catalog's `episodes`.")] = ""
    selection: Annotated[
        bool, Meta(description="Take only the MimicGen selection's demos, in its order.")
    ] = False
    failures: Annotated[
        bool, Meta(description="Also take the episodes that their recordings mark as failed.")
    ] = False
    source_splits: Annotated[
        list[str], Meta(description="Take these splits of datasets that have several.")
    ] = field(default_factory=lambda: ["train"])
    cameras: Annotated[
        dict[str, str | list[str]] | None,
        Meta(description="For each camera, names or globs; else those that all share. {} is none."),
    ] = None
    size: Annotated[
        tuple[Side, Side] | None,
        Meta(description="Height and width, between black bars if need be; else as recorded."),
    ] = None
    fps: Annotated[
        Rate | None, Meta(description="A lower rate than the recorded one takes the nearest steps.")
    ] = None
    recorded_fps: Annotated[
        Rate | None, Meta(description="The rate of recordings that state none.")
    ] = None
    pairing: Annotated[
        Literal["before", "after"] | None,
        Meta(description='Whether a row is seen "before" its action, or "after" it as in LIBERO.'),
    ] = None
    ignore: Annotated[
        list[str], Meta(description="Columns, cameras, fields or globs of them to leave out.")
    ] = []
    validation_share: Annotated[
        Share | None, Meta(description="Share of episodes held out; else none.")
    ] = None
    task: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        Meta(description="The task's text, for recordings that name none."),
    ] = None
    replay: Annotated[
        bool, Meta(description="Render the pictures of simulated demos that have none.")
    ] = False
    trim_idle: Annotated[bool, Meta(description="Cut each episode's still start and end.")] = False
    idle_margin_s: Annotated[
        float, Meta(ge=0, le=3600, description="Seconds of stillness that are kept at each cut.")
    ] = 0.5
    split_pauses_s: Annotated[
        Annotated[float, Meta(gt=0, le=3600)] | None,
        Meta(description="A pause of more seconds than this ends an episode."),
    ] = None
    split_subtasks: Annotated[
        bool, Meta(description="Make an episode of each subtask, with its text as the task.")
    ] = False
    weights: Annotated[
        list[WeightRule], Meta(description="Rules that make some frames likelier to be drawn.")
    ] = []
    convert: Annotated[
        list[ConvertRule], Meta(description="Rules that change units and joint order.")
    ] = []
    crop: Annotated[
        dict[str, list[int]],
        Meta(description="For each camera: top, left, height and width, before `size`."),
    ] = {}
    rotate: Annotated[
        dict[str, int], Meta(description="For each camera: 90, 180 or 270 degrees, clockwise.")
    ] = {}
    joints: Annotated[
        list[str | int] | None,
        Meta(description="Keep these joints of the state and the action, by name or number."),
    ] = None
    relative_actions: Annotated[
        list[str | int], Meta(description="The joints whose actions become relative to the state.")
    ] = []
    pad_to: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_DIM)] | None,
        Meta(description="Pad the state and the action with zeros, so that robots can be mixed."),
    ] = None
    transforms: Annotated[
        list[str], Meta(description='Python classes of your own, as "lab.poses:AddHandPose".')
    ] = []
    # Of its frame cache alone:
    cache: Annotated[
        CacheCodec | None, Meta(description='A frame cache, "lossless" or "jpeg".')
    ] = None
    # Of its exports alone:
    export: Annotated[list[str], Meta(description="The formats in which to export it.")] = []
    out: Annotated[
        Folder | None, Meta(description="The root of its one export; else out/<format>/<set>.")
    ] = None
    exact_cuts: Annotated[
        bool, Meta(description="false lets a video keep trimmed-off frames, to spare an encoding.")
    ] = True
    without_weights: Annotated[
        bool, Meta(description="Export a set that has `weights`, which an export cannot hold.")
    ] = False
    codec: Annotated[
        Literal["h264", "av1"] | None,
        Meta(description='"h264" or "av1" for all videos; else the commonest of each camera.'),
    ] = None
    crf: Annotated[
        Annotated[int, Meta(ge=0, le=63)] | None,
        Meta(description="Quality of encoded video, lower is better; else 23, or 30 for AV1."),
    ] = None
    keyframe_interval: Annotated[
        Annotated[int, Meta(ge=1, le=10_000)] | None,
        Meta(description="Encode video with longer runs; else as recorded, or 2 if encoded."),
    ] = None
    image_format: Annotated[
        Literal["jpeg", "png"], Meta(description='Of pictures in RLDS: "jpeg", or the exact "png".')
    ] = "jpeg"

    def __post_init__(self) -> None:
        for camera in self.cameras or ():
            check_name("camera", camera)
        check_cameras(self.crop, self.rotate)
        check_joints(self.joints, self.relative_actions)
        for name in self.transforms:
            if not _TRANSFORM.fullmatch(name):
                example = '"lab.poses:AddHandPose"'
                raise ValueError(f"Name the transform {name!r} by module and class, as {example}")
        if self.out and len(set(self.export)) != 1:
            raise ValueError("`out` is the folder of one export, so `export` must name exactly one")


class SetsSettings(Settings, frozen=True, kw_only=True):
    sets: dict[str, SetSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.sets:
            check_name("set", name)
            if name + VALIDATION_SUFFIX in self.sets:
                raise ValueError(
                    f"The held-out share of {name} is exported as {name}{VALIDATION_SUFFIX}. "
                    "Give that set another name"
                )
