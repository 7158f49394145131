"""Which of a recording's cameras become a set's."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted, some
from robo_assets.episode.left_out import NOT_CHOSEN
from robo_assets.episode.record import Episode
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.membership import Membership
from robo_assets.sets.objections import QUARANTINED, Objection


def camera_names(episode: Episode) -> list[str]:
    """With those that are at fault, so that a fault never makes another stand in."""
    return [*(camera.name for camera in episode.cameras), *episode.broken_cameras]


def take_matching_cameras(
    membership: Membership, wanted: Mapping[str, str | list[str]]
) -> list[Finding]:
    """Applies a set's `cameras` setting, and warns of the episodes that it does not fit."""
    patterns = {
        camera: [names] if isinstance(names, str) else names for camera, names in wanted.items()
    }
    unmatched: dict[Objection, list[str]] = {}

    def choose(candidate: Candidate) -> Objection | None:
        names = camera_names(candidate.episode)
        depth = {camera.name for camera in candidate.episode.cameras if camera.depth}
        chosen = first_matches(patterns, names, depth)
        if lacking := [camera for camera in patterns if camera not in chosen]:
            remedy = f"They have {', '.join(sorted(names)) or 'none'}: add one to `cameras`."
            objection = Objection(f"no camera for {' and '.join(lacking)}", remedy)
            unmatched.setdefault(objection, []).append(candidate.dataset)
            return objection
        return take_cameras(candidate, chosen)

    membership.filter(choose)
    return [
        warning(
            "camera_unmatched",
            membership.folder,
            f"Left out {counted(len(datasets), 'episode')} of {some([*dict.fromkeys(datasets)])}: "
            f"{reason}.",
            remedy,
        )
        for (reason, remedy), datasets in unmatched.items()
    ]


def first_matches(
    patterns: Mapping[str, Sequence[str]], names: Sequence[str], depth: set[str]
) -> dict[str, str]:
    """For each of the set's cameras, the first name that a pattern matches and none has taken."""

    def fits(name: str, pattern: str) -> bool:
        # `wrist*` does not mean `wrist_depth`.
        is_meant = name not in depth or "depth" in pattern.lower()
        return name == pattern or (is_meant and fnmatchcase(name, pattern))

    matched: dict[str, str] = {}
    for camera, its_patterns in patterns.items():
        free = sorted(set(names) - set(matched.values()))
        wanted = map(short_name, its_patterns)
        fitting = (name for p in wanted for name in free if fits(name, p))
        if (name := next(fitting, None)) is not None:
            matched[camera] = name
    return matched


def take_cameras(
    candidate: Candidate, chosen: Mapping[str, str], reason: str = NOT_CHOSEN
) -> Objection | None:
    """Leaves the candidate only these cameras, under the set's names. `reason` is the others'."""
    episode = candidate.episode
    streams = {camera.name: camera for camera in episode.cameras}
    if len(streams) < len(episode.cameras):
        return Objection("two cameras with the same name", "Rename one of them in the dataset.")
    if not streams.keys() >= set(chosen.values()):
        return QUARANTINED
    cameras = [replace(streams[theirs], name=ours) for ours, theirs in chosen.items()]
    # The last steps are left out where a camera has no picture for them.
    num_steps = min([episode.num_steps or 0, *(camera.count or 0 for camera in cameras)])
    episode = episode.leaving_out(set(camera_names(episode)) - set(chosen.values()), reason)
    candidate.episode = replace(
        episode.with_cameras(cameras), num_steps=num_steps, broken_cameras={}
    )
    candidate.recorded_cameras = list(chosen.values())
    return None


def recorded_cameras(candidates: Sequence[Candidate]) -> list[list[str]]:
    """Lists each dataset, followed by its own names for the set's cameras."""
    choices = ((candidate.dataset, *candidate.recorded_cameras) for candidate in candidates)
    return [list(choice) for choice in dict.fromkeys(choices)]


def camera_choices(candidates: Sequence[Candidate], cameras: Sequence[str]) -> dict[str, list[str]]:
    """Puts each choice that renames a camera into words, and lists the datasets that it is for."""
    choices: dict[str, list[str]] = {}
    for dataset, *recorded in recorded_cameras(candidates):
        if recorded != list(cameras):
            pairs = zip(cameras, recorded, strict=True)
            words = " and ".join(f"{ours} is {theirs}" for ours, theirs in pairs)
            choices.setdefault(words, []).append(dataset)
    return choices
