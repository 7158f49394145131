"""What a user should know of the episodes that a set took and left out."""

from collections.abc import Iterator, Mapping

from robo_assets.core.findings import Finding, error, info, warning
from robo_assets.core.names import counted, some
from robo_assets.sets.candidate import some_datasets
from robo_assets.sets.index import Split
from robo_assets.sets.membership import Membership
from robo_assets.table.reading import trajectory_hashes_of

_REASONS_SHOWN = 5


def membership_findings(
    membership: Membership, splits: Mapping[str, Split], validation_share: float
) -> list[Finding]:
    return [
        *_datasets_left_out(membership),
        *_episodes_left_out(membership),
        *membership.named_episodes.findings,
        *_duplicates(membership),
        *_copies_of_excluded(membership),
        *_nothing_held_out(membership, splits, validation_share),
    ]


def nothing_to_train_on(membership: Membership) -> Finding:
    """The error of a set that is empty, or whose episodes are all held out."""
    if membership.candidates:
        cause = f"All of its {counted(len(membership.candidates), 'episode')} fell to validation."
        return error("set_empty", membership.folder, cause, "Lower validation_share.")
    reasons = [f"{reason} ({count:,})" for reason, count in membership.left_out.items()]
    if reasons:
        left_out = "; ".join(reasons[:_REASONS_SHOWN])
        remedies = dict.fromkeys(objection.remedy for objection in membership.objections_met)
        remedy = " ".join(remedies)
    else:
        left_out = "every dataset"
        remedy = "Add recordings, or mend what the datasets' findings name."
    cause = f"No episode is in this set. Left out: {left_out}."
    return error("set_empty", membership.folder, cause, remedy)


def _datasets_left_out(membership: Membership) -> Iterator[Finding]:
    for parent in membership.parents:
        path = parent.scope.raw / parent.name if parent.scope else membership.folder
        if parent.condition == "failed":
            cause = f"This dataset is left out, as it could not be checked. {parent.reason}"
            yield warning("dataset_left_out", path, cause, "Mend it, or move it out of raw.")
        elif parent.condition == "orphaned":
            cause = "This dataset is left out, as its files are gone."
            yield warning("dataset_left_out", path, cause, "Bring it back, or use --prune.")


def _episodes_left_out(membership: Membership) -> Iterator[Finding]:
    for objection, episodes in membership.left_out_episodes():
        datasets = some_datasets(episodes.datasets)
        cause = f"Left out {counted(episodes.count, 'episode')} of {datasets}: {objection.reason}."
        yield info("episodes_left_out", membership.folder, cause, objection.remedy)


def _duplicates(membership: Membership) -> Iterator[Finding]:
    request = membership.request
    first_ids: dict[str, str] = {}  # by trajectory hash
    for candidate in membership.candidates:
        if not candidate.trajectory_hash:
            continue
        episode_id = candidate.row.episode_id
        original = first_ids.setdefault(candidate.trajectory_hash, episode_id)
        if original != episode_id:
            cause = (
                f"{episode_id} has the same states and actions as {original}, and the set "
                f"{request.name} holds both."
            )
            remedy = "Exclude one of them, or leave a copied dataset out with `where`."
            path = request.scope.home.absolute(candidate.row.path)
            yield warning("duplicate_in_set", path, cause, remedy).about(episode_id)


def _copies_of_excluded(membership: Membership) -> Iterator[Finding]:
    """This is no warning, since excluding one of two copies is how a lab keeps the other."""
    if not membership.request.excluded:
        return
    tables = [parent.manifest for parent in membership.parents if parent.manifest]
    excluded_ids = {
        content: episode_id
        for episode_id, content in trajectory_hashes_of(membership.request.excluded, tables)
    }
    copies = [
        f"{candidate.row.episode_id} (as {excluded_ids[candidate.trajectory_hash]})"
        for candidate in membership.candidates
        if candidate.trajectory_hash and candidate.trajectory_hash in excluded_ids
    ]
    if copies:
        cause = f"It holds the same states and actions as were excluded: {some(copies)}."
        remedy = "Exclude these too, unless the others were excluded only for being copies."
        yield info("copy_of_excluded", membership.folder, cause, remedy)


def _nothing_held_out(
    membership: Membership, splits: Mapping[str, Split], validation_share: float
) -> Iterator[Finding]:
    if validation_share and set(splits.values()) == {"train"}:
        cause = f"None of its {counted(len(membership.candidates), 'episode')} fell to validation."
        yield warning("validation_empty", membership.folder, cause, "Raise validation_share.")
