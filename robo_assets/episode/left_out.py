"""Why something that was recorded does not reach an export. Each reason follows "left out, as"."""

import re

from robo_assets.core.limits import MAX_COLUMN_DIM, MAX_VALUES

IGNORED = "named in `ignore`"
NOT_CHOSEN = "not among the chosen `cameras`"
NOT_MAPPED = "not named in the bag's mapping"
NOT_AMONG_JOINTS = "not among the chosen `joints`"
NOT_SHARED = "not in every episode, or not alike in all"
WITH_ITS_STREAM = "about a column or a camera that the set does not have"
CONVERTED = "no longer true after the set's `convert`"
MADE_RELATIVE = "no longer true after the set's `relative_actions`"
REWORDED = "no longer true after a new wording of the task"
DUPLICATE = "a duplicate of what is kept"
NEXT_OBSERVATION = "a repeat of the next step's observation, except for a last row that is not kept"
OF_AN_EXPORT = "added by the export that it is read from"
PRIVATE_PATH = "a path on the recording's machine, which may be private"
SCENE = "a simulator's scene, which names its meshes by paths that may be private"
NOT_RECORDED = "declared, but never recorded"
UNDECLARED = "recorded, but not declared, so that its type is not known"
UNREADABLE = "not readable from this file alone"
DAMAGED = "damaged, as a finding says"

# What a dataset cannot hold.
UNFIT_TYPE = "neither numbers nor text of one shape, which is all that a column can hold"
TOO_LARGE = (
    f"larger than a column can be, at {MAX_COLUMN_DIM:,} numbers a step or {MAX_VALUES:,} in all"
)
NOT_BY_STEP = "without a row for each step, and too large for the list of episodes"
OUTSIDE_EPISODES = "in no episode"
UNRESOLVED = "numbers that point into a list which cannot be carried along"
LOSSY_DEPTH = "depth in a colour video or picture, which holds no distances"

# A topic such as /camera/color is no path, so a path starts at a usual root or ends in a suffix.
_PATH = re.compile(
    r"""(?<![\w/.:~-])(?:
        /(?:home|Users|root|mnt|media|scratch|tmp|Volumes|workspace|nfs|opt|srv|var)/
        | /data\d*/(?!demo_)[^/\s"']+/
        | ~/\w
        | [A-Za-z]:(?:\\|/(?!/))\S
        | (?:/[\w.@+-]+){2,}\.[A-Za-z][A-Za-z0-9]{1,4}\b
    ) | file://""",
    re.VERBOSE,
)


def holds_private_path(value: object) -> bool:
    """Whether a text, or any text within lists and tables, names a file by its absolute path."""
    if isinstance(value, dict):
        return any(map(holds_private_path, value.items()))
    if isinstance(value, list | tuple | set):
        return any(map(holds_private_path, value))
    return isinstance(value, str) and bool(_PATH.search(value))
