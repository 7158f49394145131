"""exclusions.csv: the episodes that a lab has taken out of every dataset."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from robo_assets.catalog.episode_list import Change, EpisodeList, Line, Moves
from robo_assets.core.home import Home

EXCLUSIONS = EpisodeList("exclusions", ("reason",), may_repeat=True)


class Exclusion(NamedTuple):
    reason: str
    trajectory_hash: str | None = None  # of the episode when it was excluded


def read_exclusions(home: Home) -> dict[str, Exclusion]:
    """By the id that each line lists. Raises BadInput for a malformed file."""
    lines = EXCLUSIONS.read(home.exclusions_file).items()
    return {listed: Exclusion(line.cells[0], line.trajectory_hash) for listed, line in lines}


def change_exclusions(
    home: Home,
    *,
    add: Mapping[str, Exclusion] | None = None,
    remove: Iterable[str] = (),
    moved: Moves | None = None,
    hashes: Mapping[str, str] | None = None,
    log: list[Change] | None = None,
) -> None:
    """`hashes` are for the lines that have none."""
    with EXCLUSIONS.changing(home, home.exclusions_file, moved or {}, log) as lines:
        for episode_id, missing in (hashes or {}).items():
            if episode_id in lines and not lines[episode_id].trajectory_hash:
                lines[episode_id] = lines[episode_id]._replace(trajectory_hash=missing)
        for episode_id, (reason, content) in (add or {}).items():
            line, cells = lines.get(episode_id, Line([])), [" ".join(reason.split())]
            lines[episode_id] = line._replace(cells=cells, trajectory_hash=content)
        for episode_id in remove:
            lines.pop(episode_id, None)
