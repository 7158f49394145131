"""What either kind of index says of its set as a whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from robo_assets.episode.record import ACTION, STATE
from robo_assets.labs.so100.index_format import CAMERAS, Index, IndexedFile
from robo_assets.loaders.entries import Entry, So100Entries, set_entries
from robo_assets.loaders.packed import Packed
from robo_assets.loaders.raw_files import RawFiles
from robo_assets.sets.index import Feature, SetIndex, Split, camera_key
from robo_assets.sources.lerobot.arms import JOINTS


@dataclass(frozen=True)
class IndexContents:
    robot_type: str | None
    sizes: dict[str, tuple[int, int]]  # by each camera's key in a sample
    is_sized: bool  # the script's index records no size, and leaves each video at its own
    features: dict[str, Feature]  # by signal, as a sample has them
    lengths: list[int]  # of each episode
    weights: list[float]
    splits: list[Split]
    files: RawFiles
    entries: Callable[[Sequence[int]], Packed[Entry] | So100Entries]  # of these positions


def index_contents(
    index: Index | SetIndex, data_root: str, index_path: Path, *, check_content: bool
) -> IndexContents:
    splits = [episode.split for episode in index.episodes]
    if isinstance(index, SetIndex):
        listed = [IndexedFile(path, *facts) for path, facts in index.files.items()]
        return IndexContents(
            robot_type=index.robot_type,
            sizes={camera_key(camera): size for camera, size in index.cameras.items()},
            is_sized=True,
            features={
                name: replace(feature, dtype="float32") if name in (STATE, ACTION) else feature
                for name, feature in index.features.items()
            },
            lengths=[member.num_steps for member in index.episodes],
            weights=[member.weight for member in index.episodes],
            splits=splits,
            files=RawFiles(data_root, listed, index_path, check_content=check_content),
            entries=partial(set_entries, index),
        )
    files = RawFiles(data_root, index.files, index_path, check_content=check_content)
    arm = Feature("float32", len(JOINTS), [f"{joint}.pos" for joint in JOINTS])
    return IndexContents(
        robot_type="so100",
        sizes=dict.fromkeys(CAMERAS, (index.height, index.width)),
        is_sized=bool(index.format_version),
        features={STATE: arm, ACTION: arm},
        lengths=[episode.num_frames for episode in index.episodes],
        weights=[1.0] * len(splits),
        splits=splits,
        files=files,
        entries=partial(So100Entries, index, files),
    )
