"""The reasons for which a set leaves an episode out."""

from typing import NamedTuple

from robo_assets.core.advice import under


class Objection(NamedTuple):
    reason: str
    remedy: str  # what would bring such episodes in


NOT_CHOSEN = Objection("not chosen by `where`", "Widen `where` to take them.")
ID_REUSED = Objection("its id is named for another recording", "See the finding set_id_missing.")
EDIT_OUTDATED = Objection(
    "its edit may be of another recording",
    "Edit each again, or run `robo-assets edit EPISODE --undo`.",
)
EXCLUDED = Objection("excluded", "`robo-assets include EPISODE` puts one back.")
NOT_SELECTED = Objection("not in the MimicGen selection", "Leave `selection` out.")
FAILED = Objection(
    "marked as failed by its recording",
    f"`failures = true` {under('sets.NAME')} takes them, and the label success=true takes one.",
)
OTHER_SPLIT = Objection(
    "in a split of its dataset that is not among `source_splits`",
    f"`source_split` in the catalog names each one's. List those {under('sets.NAME')}, as in "
    '`source_splits = ["train", "test"]`.',
)
QUARANTINED = Objection("quarantined", "Mend what their own findings name.")
NO_STEP_LEFT = Objection(
    "no picture in the kept steps",
    "Keep an earlier range, or leave the camera that ends early out.",
)
