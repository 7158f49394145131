"""The one rate of a set, and whether its episodes can be brought to it."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import MAX_FPS, RATES, is_rate
from robo_assets.episode.record import ACTION
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import describe_group, mixed_set
from robo_assets.sets.remedies import Remedies

SAME_RATE = 0.02  # a recorder's clock wanders by less


def shared_rate(
    candidates: Sequence[Candidate], wanted_fps: float | None, folder: Path, remedies: Remedies
) -> float:
    """The rate that the settings ask for, or else the one that all episodes were recorded at."""
    _require_possible_clocks(candidates)
    rates = _by_rate(candidates)
    lowest = min(rates)
    fps = wanted_fps or lowest
    is_undecided = len(rates) > 1 and not wanted_fps
    if is_undecided or fps > lowest * (1 + SAME_RATE):
        as_typed = int(lowest) if lowest % 1 == 0 else lowest
        remedy = f"Take the nearest steps of the faster ones: {remedies.under('fps', as_typed)}."
        fault = "several rates" if len(rates) > 1 else f"a lower rate than {fps:g} fps"
        described = {f"{rate:g} fps": group for rate, group in rates.items()}
        raise mixed_set(folder, fault, described, remedy)
    if not is_rate(fps):
        cause = f"`fps` is {fps:g}, not a rate {RATES}."
        raise BadInput("set_rate", folder, cause, "Give the steps a second.")
    thinned = [one for one in candidates if is_thinned(_rate(one), fps)]
    _require_two_steps(thinned, fps, folder)
    _require_no_deltas(thinned, fps, folder)
    _require_known_control(thinned, fps, folder, remedies)
    return fps


def is_thinned(recorded_fps: float, fps: float) -> bool:
    """Whether an episode must drop steps to run at `fps`."""
    return recorded_fps > fps * (1 + 2 * SAME_RATE)


def _require_possible_clocks(candidates: Sequence[Candidate]) -> None:
    # A LeRobot episode whose timestamps run even faster is listed with the highest rate.
    absurd = [one for one in candidates if not is_rate(_rate(one)) or _rate(one) == MAX_FPS]
    if absurd:
        fault = "too fast" if _rate(absurd[0]) >= MAX_FPS else "too slowly"
        cause = f"The clock of {describe_group(absurd)} runs {fault} for a rate {RATES} fps."
        remedy = "Mend their timestamps, which may be in other units than seconds."
        raise BadInput("set_rate", absurd[0].episode.paths[0], cause, remedy)


def _require_two_steps(thinned: Sequence[Candidate], fps: float, folder: Path) -> None:
    # The second step that is taken is the one nearest to 1 / fps seconds.
    short = [one for one in thinned if 1 < len(one.kept_steps) <= _rate(one) / fps + 0.5]
    if short:
        seconds = len(short[0].kept_steps) / _rate(short[0])
        cause = (
            f"{fps:g} fps would leave only a single step of {describe_group(short)}, such as "
            f"{short[0].row.episode_id}, which lasts {seconds:.3g} s."
        )
        raise BadInput("set_rate", folder, cause, "Raise `fps`, or exclude them.")


def _require_no_deltas(thinned: Sequence[Candidate], fps: float, folder: Path) -> None:
    deltas = [one for one in thinned if one.episode.signals[ACTION].control == "delta"]
    if deltas:
        cause = (
            f"{fps:g} fps would drop steps of {describe_group(deltas)}. Their actions are "
            "deltas, so that would shrink the motion."
        )
        raise BadInput("set_rate", folder, cause, "Leave `fps` out, or narrow `where`.")


def _require_known_control(
    thinned: Sequence[Candidate], fps: float, folder: Path, remedies: Remedies
) -> None:
    doubtful = [
        one
        for one in thinned
        if one.episode.may_have_deltas and one.episode.signals[ACTION].control == "unknown"
    ]
    if doubtful:
        cause = (
            f"{fps:g} fps would drop steps of {describe_group(doubtful)}. Nothing says whether "
            "their actions are deltas, whose motion that would shrink."
        )
        remedy = (
            "Leave `fps` out. Or, if they are positions or velocities, say so "
            f"{remedies.convert([{'control': 'absolute'}])}"
        )
        raise BadInput("set_rate", folder, cause, remedy)


def _by_rate(candidates: Sequence[Candidate]) -> dict[float, list[Candidate]]:
    """Groups the episodes whose rates differ by no more than clocks wander, the slowest first."""
    groups: list[list[Candidate]] = []
    for candidate in sorted(candidates, key=_rate):
        if groups and not is_thinned(_rate(candidate), _rate(groups[-1][0])):
            groups[-1].append(candidate)
        else:
            groups.append([candidate])
    return {_nominal_rate(group): group for group in groups}


def _nominal_rate(group: Sequence[Candidate]) -> float:
    """The group's median rate. One that is nearly whole is rounded, so 29.97 counts as 30."""
    usual = median(map(_rate, group))
    whole = float(round(usual))
    return whole if abs(whole - usual) <= SAME_RATE * usual else usual


def _rate(candidate: Candidate) -> float:
    return candidate.episode.fps or 0.0


def give_recorded_rate(candidates: Sequence[Candidate], fps: float | None) -> None:
    """To the episodes that state none. It outranks their recorder's convention."""
    for candidate in candidates if fps else ():
        episode = candidate.episode
        if "rate" in episode.lacks or "fps" in episode.conventions:
            lacks = {what: remedy for what, remedy in episode.lacks.items() if what != "rate"}
            conventions = {key: text for key, text in episode.conventions.items() if key != "fps"}
            candidate.episode = replace(episode, fps=fps, lacks=lacks, conventions=conventions)
