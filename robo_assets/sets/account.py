"""What became of all that a set's episodes recorded: what is left out, changed or assumed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import some
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP
from robo_assets.episode.stream import Stream
from robo_assets.sets.candidate import Candidate, some_datasets
from robo_assets.sets.index import Account, Feature, Member, camera_key
from robo_assets.sets.objections import FAILED, OTHER_SPLIT

_NAMES_PRINTED = 200  # for each reason; the card has them all
_UNREAD = (left_out.UNFIT_TYPE, left_out.TOO_LARGE, left_out.NOT_BY_STEP, left_out.UNRESOLVED)


def ignore(candidates: Sequence[Candidate], patterns: Sequence[str], folder: Path) -> list[Finding]:
    """Applies a set's `ignore` to columns, cameras and fields, by any of their names."""
    unused = dict.fromkeys(patterns)

    def is_named(*names: str) -> bool:
        fitting = [one for one in patterns if any(n == one or fnmatchcase(n, one) for n in names)]
        for pattern in fitting:
            unused.pop(pattern, None)
        return bool(fitting)

    def is_ignored(stream: Stream) -> bool:
        if stream.is_camera:
            return is_named(stream.name, camera_key(stream.name), *stream.recorded_as)
        is_further = stream.name not in (STATE, ACTION, TIMESTAMP)
        return is_further and is_named(stream.name, *stream.recorded_as)

    for candidate in candidates if patterns else ():
        episode = candidate.episode
        gone = list(filter(is_ignored, episode.streams))
        others = [*episode.metadata, *episode.broken_cameras, *episode.left_out]
        names = set(filter(is_named, others))
        candidate.episode = replace(
            episode.leaving_out([*map(recorded_name, gone), *names], left_out.IGNORED),
            streams=[stream for stream in episode.streams if stream not in gone],
            metadata={key: value for key, value in episode.metadata.items() if key not in names},
            broken_cameras={
                k: fault for k, fault in episode.broken_cameras.items() if k not in names
            },
        )
    if not (unused and candidates):
        return []
    cause = f"In `ignore`, {some(list(map(repr, unused)))} matches no column, camera or field."
    return [warning("glob_unmatched", folder, cause, "`robo-assets inspect` lists their names.")]


def recorded_name(stream: Stream) -> str:
    """By which a user finds it in the recording."""
    return " + ".join(stream.recorded_as) or stream.name


def unread_findings(candidates: Sequence[Candidate], folder: Path) -> Iterator[Finding]:
    for reason in _UNREAD:
        pairs = (pair for one in candidates for pair in one.episode.left_out.items())
        if names := sorted({name for name, why in pairs if why == reason}):
            cause = f"These are left out: {some(names, 20)}. They are {reason}."
            remedy = (
                "Read them from the raw rows that `source.episode_id` and `source.step` name. "
                "`ignore` ends this warning."
            )
            if reason == left_out.NOT_BY_STEP:
                remedy += " `rows_per_step` in [hdf5.files] aligns one that ran at another rate."
            yield warning("columns_left_out", folder, cause, remedy)


def note_new_forms(candidates: Sequence[Candidate], features: Mapping[str, Feature]) -> None:
    """Tells of the keys and types that change although no setting asks for it."""
    as_json = [
        f"An export has each row of {name} as one JSON text, since lerobot reads no lists of texts."
        for name, feature in features.items()
        if feature.has_several_texts
    ]
    for candidate in candidates:
        episode = candidate.episode
        # A LeRobot camera is named by its whole key only if that lacks the usual prefix.
        renamed = [
            f"The camera {camera.name} is {camera_key(camera.name)}."
            for camera in episode.cameras
            if candidate.row.source == "lerobot" and camera.name in camera.recorded_as
        ]
        notes = [note for note in (*renamed, *as_json) if note not in episode.changes]
        if notes:
            candidate.episode = replace(episode, changes=[*episode.changes, *notes])


def account_of(members: Sequence[Member], episodes_left_out: Mapping[str, int]) -> Account:
    """`episodes_left_out` counts them by reason."""
    names: dict[str, set[str]] = defaultdict(set)
    for member in members:
        for name, reason in member.episode.left_out.items():
            names[reason].add(name)
    return Account(
        left_out={reason: sorted(names[reason]) for reason in sorted(names)},
        conventions=_by_dataset((m.dataset, m.episode.conventions.values()) for m in members),
        changes=_by_dataset((m.dataset, m.episode.changes) for m in members),
        failures=episodes_left_out.get(FAILED.reason, 0),
        other_splits=episodes_left_out.get(OTHER_SPLIT.reason, 0),
    )


def _by_dataset(sentences: Iterable[tuple[str, Iterable[str]]]) -> list[str]:
    """Each sentence once, with the datasets that it holds for."""
    datasets: dict[str, dict[str, None]] = defaultdict(dict)
    for dataset, own in sentences:
        for sentence in own:
            datasets[sentence][dataset] = None
    return [f"{some_datasets(names)}: {sentence}" for sentence, names in datasets.items()]


def account_lines(account: Account) -> str:
    """For the lines that `build` and `export` print about a set."""
    lines = [
        f"left out, as {reason}: {some(names, _NAMES_PRINTED)}"
        for reason, names in account.left_out.items()
    ]
    lines += [f"by convention, in {sentence}" for sentence in account.conventions]
    lines += [f"changed, in {sentence}" for sentence in account.changes]
    return "".join(f"\n  {line}" for line in lines)
