"""An export's README.md: its dataset card for the Hub."""

import re
from collections import Counter
from collections.abc import Sequence

import yaml

from robo_assets.core.names import counted
from robo_assets.episode.record import ACTION, EXTRA, STATE
from robo_assets.exports.lerobot.episode_fields import field_columns
from robo_assets.exports.lerobot.licenses import hub_license
from robo_assets.exports.lerobot.metadata import EVEN_SECONDS, ListedEpisode, exported_shape
from robo_assets.formats.lerobot.keys import LANGUAGE, SOURCE_EPISODE, SOURCE_STEP
from robo_assets.sets.conversion import described
from robo_assets.sets.index import SetIndex, camera_key
from robo_assets.sets.rewards import how_joined
from robo_assets.sets.weights import is_weighted

_FRONT_MATTER = {
    "task_categories": ["robotics"],
    "tags": ["LeRobot"],
    "configs": [{"config_name": "default", "data_files": "data/*/*.parquet"}],
}
_ACTIONS = {
    "absolute": "Actions are absolute, and so are their statistics. A config that trains on deltas "
    "needs statistics of its own.",
    "delta": "Actions are deltas, and so are their statistics.",
    "unknown": "Not every source says whether its actions are absolute or deltas. Their "
    "statistics are those of the exported values.",
}
_NO_STATE = "none was recorded, so policies that need one, such as ACT, cannot train on it"
_NO_WEIGHTS = "The set has weights, which this dataset does not hold: all its frames count alike."
_MARKUP = re.compile(r"[\\`*_{}\[\]<>()#+!|&~$:@]")


def text(index: SetIndex, version: str, episodes: Sequence[ListedEpisode], held_out: bool) -> str:
    claimed = hub_license(entry.member.episode.license for entry in episodes)
    front_matter = {**({"license": claimed} if claimed else {}), **_FRONT_MATTER}
    frames = sum(entry.member.num_steps for entry in episodes)
    cameras = ", ".join(f"{_plain(name)} ({h}x{w})" for name, (h, w) in index.cameras.items())
    query = "\n".join(f"    {line}" for line in index.where.strip().splitlines())
    state = index.features.get(STATE)
    paragraphs = [
        f"---\n{yaml.safe_dump(front_matter, sort_keys=False)}---",
        f"# {_plain(index.name)}{', held out' * held_out}",
        f"A LeRobot {version} dataset of {counted(len(episodes), 'episode')} and "
        f"{counted(frames, 'frame')} at {index.fps:g} fps, exported by robo-assets.",
        f"- Robot: {_plain(index.robot_type or 'several, or not named')}\n"
        f"- Cameras: {cameras or 'none'}\n"
        f"- State: {counted(state.dim, 'number') if state else _NO_STATE}\n"
        f"- Action: {counted(index.features[ACTION].dim, 'number')}",
        "## Sources",
        _sources(episodes),
        f"The set takes every usable episode{' of a MimicGen selection' * index.selection}"
        + (f" that meets this query:\n\n{query}" if query else "."),
        f"Each row names its raw episode in `{SOURCE_EPISODE}`, and its step in `{SOURCE_STEP}`.",
        *[_NO_WEIGHTS] * is_weighted(index.episodes),
        *_columns(index, episodes),
        *_account(index, version, episodes),
        *_conversions(index, episodes),
        *_rewards(index, episodes),
        "## Videos",
        *_videos(version, episodes),
        *_depth(index, episodes[0]),
        "## Statistics",
        "They are those of the training share"
        + (", also in the list of episodes' own." if held_out and version == "v2.1" else ".")
        + " Those of numbers are exact to float32's precision, and those of pictures are from a "
        "few frames a video.",
        _ACTIONS[index.features[ACTION].control],
    ]
    return "\n\n".join(paragraphs) + "\n"


def _sources(episodes: Sequence[ListedEpisode]) -> str:
    members = (entry.member for entry in episodes)
    counts = Counter(
        (m.episode.id.partition("/")[0], m.dataset, m.episode.license) for m in members
    )
    rows = (
        f"| {_plain(dataset)} | {_plain(source)} | {count:,} | {_plain(license or 'unknown')} |"
        for (source, dataset, license), count in counts.items()
    )
    return "\n".join(["| dataset | source | episodes | licence |", "|---|---|---|---|", *rows])


def _columns(index: SetIndex, episodes: Sequence[ListedEpisode]) -> list[str]:
    rows = [
        f"| {_plain(name)} | {'int64' if one.text_list else one.dtype} | {exported_shape(one)} |"
        for name, one in index.features.items()
        if name not in (STATE, ACTION)
    ]
    paragraphs = ["\n".join(["| column | type | shape |", "|---|---|---|", *rows])] if rows else []
    if any(name.startswith(EXTRA) for name in index.features):
        paragraphs.append(
            f"Nothing says what the `{EXTRA}*` columns mean, so no policy reads them."
        )
    if fields := dict.fromkeys(name for entry in episodes for name in entry.fields):
        paragraphs.append(f"The list of episodes has the fields {_plain(', '.join(fields))}.")
    return ["## Further columns and fields", *paragraphs] if paragraphs else []


def _account(index: SetIndex, version: str, episodes: Sequence[ListedEpisode]) -> list[str]:
    """All that was recorded is in the dataset, or is named here."""
    account = index.account
    left_out = [f"{', '.join(names)}: {reason}." for reason, names in account.left_out.items()]
    if account.failures:
        left_out.append(f"{counted(account.failures, 'episode')}: marked as failed when recorded.")
    if account.other_splits:
        count = counted(account.other_splits, "episode")
        left_out.append(f"{count}: in a split of their dataset that the set does not take.")
    changes = [f"In {sentence}" for sentence in account.changes]
    if (worst := max(entry.clock_distance for entry in episodes)) > EVEN_SECONDS:
        changes.append(
            f"Timestamps are even. The recorded ones were up to {worst * 1000:,.1f} ms off."
        )
    as_json = [name for name in LANGUAGE if name in index.features]
    if version == "v3.0":
        as_json = field_columns([entry.fields for entry in episodes])[1]
    if as_json:
        changes.append(f"{', '.join(as_json)}: as JSON text, since no type of the format fits.")
    sections = {
        "Left out": left_out,
        "Changed": changes,
        "Taken by convention": [f"In {sentence}" for sentence in account.conventions],
    }
    paragraphs = []
    for heading, lines in sections.items():
        if lines:
            paragraphs += [f"## {heading}", "\n".join(f"- {_plain(line)}" for line in lines)]
    return paragraphs


def _depth(index: SetIndex, episode: ListedEpisode) -> list[str]:
    lines = []
    for camera, depth in index.depth.items():
        form = "lerobot's 12-bit video, with the source's exact codes"
        if images := episode.images.get(camera_key(camera)):
            form = f"exact {images.format.dtype} pictures in the rows"
        unit = f"in {depth.unit}" if depth.unit else "in a unit that its source does not state"
        lines.append(f"- {_plain(camera)}: {form}, {unit}")
    return ["## Depth", "\n".join(lines)] if lines else []


def _conversions(index: SetIndex, episodes: Sequence[ListedEpisode]) -> list[str]:
    names = {name: feature.names for name, feature in index.features.items()}
    members = (entry.member for entry in episodes)
    counts = Counter((member.dataset, described(member.episode, names)) for member in members)
    lines = [
        f"- {counted(count, 'episode')} of {_plain(dataset)}. {_plain(sentence)}"
        for (dataset, sentence), count in counts.items()
        if sentence
    ]
    lead = "These values differ from the recorded ones, by the set's rules. Joints count from 0."
    return ["## Conversions", lead, "\n".join(lines)] if lines else []


def _rewards(index: SetIndex, episodes: Sequence[ListedEpisode]) -> list[str]:
    members = [entry.member for entry in episodes]
    sentences = [how_joined(index.features)] * any(member.joins_steps for member in members)
    if cut := sum(member.truncated for member in members):
        sentences.append(f"Edits cut {counted(cut, 'episode')} short, to end as truncated.")
    words = _plain(" ".join(sentences))
    return ["## Rewards and flags", words] if words else []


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


def _plain(words: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
