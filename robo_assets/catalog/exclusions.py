"""exclusions.csv: the episodes that a lab has taken out of every dataset."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from robo_assets.catalog.episode_list import EpisodeList, Line, Moves
from robo_assets.core.home import Home

_LIST = EpisodeList("exclusions", ("reason",), may_repeat=True)


class Exclusion(NamedTuple):
    reason: str
    trajectory_hash: str | None = None  # of the episode when it was excluded


def read_exclusions(home: Home) -> dict[str, Exclusion]:
    """By the id that each line lists. Raises BadInput for a malformed file."""
    lines = _LIST.read(home.exclusions_file).items()
    return {listed: Exclusion(line.cells[0], line.trajectory_hash) for listed, line in lines}


def change_exclusions(
    home: Home,
    *,
    add: Mapping[str, Exclusion] | None = None,
    remove: Iterable[str] = (),
    moved: Moves | None = None,
) -> None:
    with _LIST.changing(home, home.exclusions_file, moved or {}) as lines:
        for episode_id, (reason, content) in (add or {}).items():
            number = lines[episode_id].number if episode_id in lines else 0
            lines[episode_id] = Line([" ".join(reason.split())], content, number)
        for episode_id in remove:
            lines.pop(episode_id, None)
