"""The [so100] table: the SO-100 index, and its training sets."""

from typing import Annotated

from msgspec import Meta, Struct, field

from robo_assets.core.settings import Folder
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.sets.settings import CacheCodec, Rate, Share, Side, check_name
from robo_assets.sources.lerobot.settings import LeRobotSettings

INDEX_ASSET = "so100_index"
DEFAULT_SET = "all"

CameraChoices = dict[str, Annotated[list[str], Meta(min_length=2, max_length=2)]]


class So100SetTable(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """[so100.sets.<name>]. What it leaves out comes from [so100]."""

    where: str | None = None
    fps: Rate | None = None
    height: Side | None = None
    width: Side | None = None
    validation_share: Share | None = None
    robot_types: list[str] | None = None
    cameras: CameraChoices = {}
    cache: CacheCodec | None = None


class So100Set(Struct, frozen=True, kw_only=True):
    """A set with every default filled in."""

    where: str
    fps: float
    height: int
    width: int
    validation_share: float
    robot_types: list[str]
    cameras: list[tuple[str, list[str]]]  # the first pattern that matches counts


class So100Settings(LeRobotSettings, frozen=True, kw_only=True):
    """An index reads the datasets of its own variant, so it has the keys of [lerobot] too."""

    out: Annotated[Folder | None, Meta(description="Folder for the SO-100 indexes.")] = None
    where: Annotated[
        str, Meta(description="SQL condition on the episodes, for sets without their own.")
    ] = ""
    fps: Annotated[Rate, Meta(description="Frame rate, for sets without their own.")] = 30.0
    height: Annotated[Side, Meta(description="Picture height, for sets without their own.")] = 480
    width: Annotated[Side, Meta(description="Picture width, for sets without their own.")] = 640
    validation_share: Annotated[
        Share, Meta(description="Share of episodes held out, for sets without their own.")
    ] = 0.0
    cache: Annotated[
        CacheCodec | None,
        Meta(description='A frame cache, "lossless" or "jpeg", for sets without their own.'),
    ] = None
    robot_types: Annotated[
        list[str], Meta(description='Further robot types that are SO arms; "" is an unnamed one.')
    ] = field(default_factory=list)
    cameras: Annotated[
        CameraChoices,
        Meta(description="For a dataset or a glob of them, the cameras to be image and image2."),
    ] = field(default_factory=dict)
    sets: Annotated[
        dict[str, So100SetTable], Meta(description="Training sets by name, besides `all`.")
    ] = field(default_factory=dict)
    flat: Annotated[
        bool, Meta(description="Put the set `all` straight into `out`, not into out/all.")
    ] = False

    def __post_init__(self) -> None:
        for name in self.sets:
            check_name("set", name)
        for choices in (
            self.cameras,
            *(set_settings.cameras for set_settings in self.sets.values()),
        ):
            for pattern, (first, second) in choices.items():
                if short_name(first) == short_name(second):
                    raise ValueError(f"cameras names {first!r} twice for {pattern!r}")

    @property
    def configures_any_set(self) -> bool:
        """Whether anything under [so100] differs from its default, as it does for `convert`."""
        defaults = So100Settings()
        return any(getattr(self, key) != getattr(defaults, key) for key in INDEX_KEYS)

    def configures_set(self, name: str) -> bool:
        """Whether this set differs from the `all` that a home has without any config."""
        if name != DEFAULT_SET or self.flat or self.cache_of(name):
            return True
        return self.resolved_set(name) != So100Settings().resolved_set(name)

    def names_set(self, name: str) -> bool:
        """Whether the set has a table of its own, or is the one that `convert` makes."""
        return name in self.sets or self.flat

    def cache_of(self, name: str) -> CacheCodec | None:
        return self.sets.get(name, So100SetTable()).cache or self.cache

    def resolved_set(self, name: str) -> So100Set:
        set_settings = self.sets.get(name, So100SetTable())
        values = {
            key: getattr(self if getattr(set_settings, key) is None else set_settings, key)
            for key in So100Set.__struct_fields__
        }
        values["cameras"] = [*set_settings.cameras.items(), *self.cameras.items()]
        return So100Set(**values)


# The keys that the config gives under [so100].
INDEX_KEYS = {*So100Settings.__struct_fields__} - {*LeRobotSettings.__struct_fields__} | {"out"}
