"""Copies among a set's episodes: their side of the validation split, and their finding."""

from collections.abc import Sequence
from typing import Any

from robo_assets.checks.near_duplicates import find_copies
from robo_assets.core.findings import Finding, warning
from robo_assets.core.recipe import Request
from robo_assets.sets.candidate import Candidate


def check_copies(
    request: Request[Any], candidates: Sequence[Candidate], validation_share: float
) -> list[Finding]:
    """Gives each copy its original's side. Call it before asking for any split."""
    by_id = {one.row.episode_id: one for one in candidates}
    hashes = {name: one.trajectory_hash for name, one in by_id.items()}
    copies = list(find_copies([one.row for one in candidates], hashes))
    for candidate in candidates:
        candidate.original = None
    for name, original_id, _ in copies:
        _join(by_id[name], by_id[original_id])
    findings = []
    for name, original_id, share in copies:
        copy, original = by_id[name], by_id[original_id]
        if hashes[name] and hashes[name] == hashes[original_id]:
            continue  # `duplicate_in_set` says so
        cause = (
            f"{name} is a copy of {original_id}, or of a part of it: about {share:.0%} of its "
            f"motion is the same, and the set {request.name} holds both."
        )
        if copy.split(validation_share) != original.split(validation_share):
            cause += " Only one of them is held out, so validation scores will be too good."
        remedy = "Exclude one of them, or leave a copied dataset out with `where`."
        path = request.scope.home.absolute(copy.row.path)
        findings.append(warning("near_duplicate_in_set", path, cause, remedy).about(name))
    return findings


def _join(copy: Candidate, original: Candidate) -> None:
    """Where the copy must keep its side, an original that need not comes over to it."""
    if original.original and not original.kept_draw:
        original = original.original
    copy.original = original
    original.kept_draw = original.kept_draw or copy.kept_draw
