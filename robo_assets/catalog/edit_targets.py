"""Which episode each line of edits.csv stands for now. It follows as an exclusion does."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from robo_assets.catalog.exclusion_targets import Present, exclusion_targets
from robo_assets.core.edit import Edit
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.home import Home
from robo_assets.core.names import some


class EditTarget(NamedTuple):
    listed_as: str
    episode_id: str | None  # None: the episode is gone, and another has its id
    edit: Edit
    finding: Finding | None
    of_its_bag: Sequence[str] = ()  # as an exclusion's target has them


def edit_targets(
    home: Home, edits: Mapping[str, Edit], present: Mapping[str, Present]
) -> Iterator[EditTarget]:
    path, targets = home.relative(home.edits_file), exclusion_targets(home, edits, present)
    first_lines: dict[str | None, int] = {}
    for listed, (now, doubt, holders, of_its_bag) in targets.items():
        edit, finding = edits[listed], None
        line, first_line = f"Line {edit.line:,}", first_lines.setdefault(now, edit.line)
        if now and first_line != edit.line:
            raise edit.refusal(path, f"It stands for {now}, and so does line {first_line:,}.")
        if doubt and doubt.severity == "info":
            cause = f"{line}: the episode that was edited as {listed} is now {now}."
            finding = info("edit_followed", path, cause, "The next `edit` updates the line.")
        elif doubt:
            edit = replace(edit, is_outdated=True)
            cause = f"{line} is not applied, as {listed} may no longer be what was edited."
            if of_its_bag:
                cause += f" Its bag has changed. These stay out of sets: {some(of_its_bag)}."
            elif now in present:
                cause += " That episode stays out of sets."
            if holders:
                cause += f" Its states and actions are those of {some(holders)}, served unedited."
            remedy = "Look at the episode. Then `edit` it again, or delete the line."
            finding = warning("edit_outdated", path, cause, remedy)
        yield EditTarget(listed, now, edit, finding, of_its_bag)
