"""An export's README.md: its dataset card for the Hub."""

from collections import Counter
from collections.abc import Sequence

from robo_assets.core.names import counted
from robo_assets.episode.record import ACTION, EXTRA, STATE
from robo_assets.exports.card import RELATIVE, account, opening, plain
from robo_assets.exports.lerobot.episode_fields import field_columns
from robo_assets.exports.lerobot.metadata import ListedEpisode, exported_shape
from robo_assets.formats.lerobot.keys import LANGUAGE, SOURCE_EPISODE, SOURCE_STEP
from robo_assets.sets.index import SetIndex, camera_key
from robo_assets.sets.transforms.padding import MASKS

_HUB_FIELDS = {
    "tags": ["LeRobot"],
    "configs": [{"config_name": "default", "data_files": "data/*/*.parquet"}],
}
_ACTIONS = {
    "absolute": "Actions are absolute, and so are their statistics. A config that trains on deltas "
    "needs statistics of its own.",
    "delta": "Actions are deltas, and so are their statistics.",
    "relative": f"{RELATIVE} Their statistics are those of the exported values.",
    "unknown": "Not every source says whether its actions are absolute or deltas. Their "
    "statistics are those of the exported values.",
}
_PADDING = (
    "A joint's statistics are those of the episodes that really have it. An episode that lacks a "
    "joint lists those as its own, so that pooling them changes nothing. A joint that none has "
    "has a mean of 0, a deviation of 1 and a range from -1 to 1."
)


def text(index: SetIndex, version: str, episodes: Sequence[ListedEpisode], held_out: bool) -> str:
    members = [entry.member for entry in episodes]
    worst_clock = max(entry.clock_distance for entry in episodes)
    paragraphs = [
        *opening(index, members, f"A LeRobot {version} dataset", _HUB_FIELDS),
        f"Each row names its raw episode in `{SOURCE_EPISODE}`, and its step in `{SOURCE_STEP}`.",
        *_columns(index, episodes),
        *account(index, members, worst_clock, _as_json(index, version, episodes)),
        "## Videos",
        *_videos(version, episodes),
        *_depth(index, episodes[0]),
        "## Statistics",
        "They are those of the training share"
        + (", also in the list of episodes' own." if held_out and version == "v2.1" else ".")
        + " Those of numbers are exact to float32's precision, and those of pictures are from a "
        "few frames a video.",
        _ACTIONS[index.features[ACTION].control],
        *([_PADDING] if MASKS[ACTION] in index.features else []),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _columns(index: SetIndex, episodes: Sequence[ListedEpisode]) -> list[str]:
    rows = [
        f"| {plain(name)} | {'int64' if one.text_list else one.dtype} | {exported_shape(one)} |"
        for name, one in index.features.items()
        if name not in (STATE, ACTION)
    ]
    paragraphs = ["\n".join(["| column | type | shape |", "|---|---|---|", *rows])] if rows else []
    if any(name.startswith(EXTRA) for name in index.features):
        paragraphs.append(
            f"Nothing says what the `{EXTRA}*` columns mean, so no policy reads them."
        )
    if fields := dict.fromkeys(name for entry in episodes for name in entry.fields):
        paragraphs.append(f"The list of episodes has the fields {plain(', '.join(fields))}.")
    return ["## Further columns and fields", *paragraphs] if paragraphs else []


def _as_json(index: SetIndex, version: str, episodes: Sequence[ListedEpisode]) -> list[str]:
    names = [name for name in LANGUAGE if name in index.features]
    if version == "v3.0":
        names = field_columns([entry.fields for entry in episodes])[1]
    return [f"{', '.join(names)}: as JSON text, since no type of the format fits."] if names else []


def _depth(index: SetIndex, episode: ListedEpisode) -> list[str]:
    lines = []
    for camera, depth in index.depth.items():
        form = "lerobot's 12-bit video, with the source's exact codes"
        if images := episode.images.get(camera_key(camera)):
            form = f"exact {images.format.dtype} pictures in the rows"
        unit = f"in {depth.unit}" if depth.unit else "in a unit that its source does not state"
        lines.append(f"- {plain(camera)}: {form}, {unit}")
    return ["## Depth", "\n".join(lines)] if lines else []


def _videos(version: str, episodes: Sequence[ListedEpisode]) -> list[str]:
    videos = [video for entry in episodes for video in entry.videos.values()]
    methods = Counter((video.method, video.why, video.format.codec) for video in videos)
    lines = [
        f"- {count:,} {method} ({codec}), "
        + (f"because of the {why}" if why else "with the source's exact pixels")
        for (method, why, codec), count in methods.most_common()
    ]
    spare = sum(video.frames_before + video.frames_after for video in videos)
    is_one_file = not any(number for entry in episodes for number in entry.video_files.values())
    unchecked = sum(entry.member.episode.only_keyframes_checked for entry in episodes)
    return [
        "\n".join(lines) or "There is none.",
        f"In {counted(unchecked, 'episode')} only keyframes were checked, so other frames may be "
        "damaged, black or frozen."
        if unchecked
        else "Every frame that a row shows was decoded and checked.",
        f"They keep {counted(spare, 'frame')} trimmed off these episodes, which no row shows."
        if spare
        else "They hold no frame that no row shows.",
        "lerobot's streaming reader can read it."
        if version == "v3.0" and is_one_file and not spare
        else "lerobot's streaming reader cannot read it, as that needs v3.0 and one video for "
        "each camera, with no spare frame: it would show wrong frames. Use `LeRobotDataset`.",
    ]
