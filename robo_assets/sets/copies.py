"""Copies among a set's episodes, and the finding about each."""

from collections.abc import Mapping, Sequence
from typing import Any

from robo_assets.checks.near_duplicates import Copy, find_copies
from robo_assets.core.findings import Finding, warning
from robo_assets.core.recipe import Request
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import Split


def copies_among(candidates: Sequence[Candidate]) -> list[Copy]:
    hashes = {one.row.episode_id: one.trajectory_hash for one in candidates}
    return list(find_copies([one.row for one in candidates], hashes))


def copy_findings(
    request: Request[Any],
    candidates: Sequence[Candidate],
    copies: Sequence[Copy],
    splits: Mapping[str, Split],
) -> list[Finding]:
    by_id = {one.row.episode_id: one for one in candidates}
    findings = []
    for name, original_id, share in copies:
        copy, original = by_id[name], by_id[original_id]
        if copy.trajectory_hash and copy.trajectory_hash == original.trajectory_hash:
            continue  # `duplicate_in_set` says so
        cause = (
            f"{name} is a copy of {original_id}, or of a part of it: about {share:.0%} of its "
            f"motion is the same, and the set {request.name} holds both."
        )
        if splits[name] != splits[original_id]:
            cause += " Only one of them is held out, so validation scores will be too good."
        remedy = "Exclude one of them, or leave a copied dataset out with `where`."
        path = request.scope.home.absolute(copy.row.path)
        findings.append(warning("near_duplicate_in_set", path, cause, remedy).about(name))
    return findings
