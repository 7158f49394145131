"""The one judgement of a partition's state, which sensors, `build` and `status` all use."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import msgspec

from robo_assets.building import arrivals
from robo_assets.building.config import checked
from robo_assets.building.policy import Policy
from robo_assets.building.reasons import differences, naming
from robo_assets.building.survey import UNBUILT, Partition, Survey
from robo_assets.core.digest import digest
from robo_assets.core.errors import FindingError, TransientError
from robo_assets.core.findings import Finding
from robo_assets.core.manifest import Basis, Layout, Manifest, Setback, StoredFile
from robo_assets.core.names import partition_key, printable
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.core.sources import Input
from robo_assets.store import journal, records
from robo_assets.store.hashing import Hasher, Patience, TooMuchToRead
from robo_assets.store.intact import intact_files, owned_files

# "waiting" is a sensor's view of a copy under way; "blocked" stands on a failed upstream.
State = Literal["fresh", "stale", "missing", "held", "failed", "orphaned", "waiting", "blocked"]

_FIRST_RETRY_SECONDS = 30
_LAST_RETRY_SECONDS = 3600


@dataclass
class Assessment:
    partition: Partition
    state: State
    reasons: list[str]
    previous: Manifest | None
    setback: Setback | None = None
    request: Request[Any] | None = None  # None where there is nothing to build from
    basis: Basis | None = None
    refusal: FindingError | None = None  # known before any work: a build would fail with it
    intact: Mapping[str, StoredFile] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)
    configured: str = ""
    waiting: Sequence[str] = ()  # ids of sources that are still arriving
    follows_upstream: bool = False  # what it needs is known only once its upstream is built

    @cached_property
    def plan(self) -> Plan:
        assert self.request is not None
        return self.partition.recipe.plan(self.request)

    @cached_property
    def basis_hash(self) -> str:
        return digest(self.basis, self.refusal and printable(str(self.refusal)))

    def is_due(self, policy: Policy) -> bool:
        """Whether a build under `policy` takes the partition on."""
        match self.state:
            case "stale" | "missing":
                return True
            case "fresh":
                return policy.force or policy.always
            case "held":
                return not policy.automatic
            case "failed":
                return not policy.automatic or _retry_is_due(self.setback)
            case "orphaned":
                return policy.prune or self.previous is None
        return False


def assess(survey: Survey, partition: Partition, policy: Policy) -> Assessment:
    """Everything but "held", which takes a plan: see `with_hold`."""
    found = Assessment(partition, "stale", [], survey.current(partition), survey.setback(partition))
    scope = survey.scope(partition.asset, partition.variant)
    if scope is None:
        return replace(found, state="orphaned", reasons=["its variant is gone"])
    if survey.is_abandoned(partition):
        return _with_setback(survey, _orphaned(survey, found))
    upstream = survey.upstream(partition.asset, partition.variant)
    for asset, parents in upstream.items():
        if {one.condition for one in parents} - {"orphaned"} == {"failed"}:
            return replace(found, state="blocked", reasons=[f"{asset} has no good build"])
    if partition.name not in survey.listed(partition.asset, partition.variant):
        return replace(found, reasons=["it is no longer selected"])
    try:
        found = _compare(survey, found, scope, upstream, policy)
    except TooMuchToRead:
        if not (found.previous or found.setback):
            return _never_built(found)
        return replace(found, reasons=["many of its files have not been read yet"])
    except FindingError as refusal:
        found = _refused(survey, found, refusal)
    return _with_setback(survey, found)


def with_hold(survey: Survey, found: Assessment) -> Assessment:
    """Marks a change that sensors must leave to a person."""
    if found.state == "stale" and found.request and not survey.config.general.publish_held:
        with suppress(FindingError):  # the build will fail with it, and say so
            if reason := hold_reason(found.previous, lambda: found.plan.layout):
                found.state, found.reasons = "held", [reason, *found.reasons]
    return found


def hold_reason(previous: Manifest | None, new_layout: Callable[[], Layout | None]) -> str | None:
    old = previous.layout if previous else None
    if old is None or old.promise == "open" or old.allows(new_layout()):
        return None
    if old.promise == "final":
        return "it would alter a selection that was final"
    return "it would renumber or shrink the dataset"


def _orphaned(survey: Survey, found: Assessment) -> Assessment:
    if found.previous and (finding := arrivals.denied(survey.home, found.previous)):
        return _refused(survey, found, TransientError.of(finding))
    return replace(found, state="orphaned", reasons=["its inputs are gone"])


def _refused(survey: Survey, found: Assessment, refusal: FindingError) -> Assessment:
    return replace(found, refusal=refusal, reasons=[told(survey, refusal.finding)])


def _never_built(found: Assessment) -> Assessment:
    return replace(found, state="missing", reasons=["it has never been built"])


def _compare(
    survey: Survey, found: Assessment, scope: Scope[Any], upstream: Upstream, policy: Policy
) -> Assessment:
    partition, previous, home = found.partition, found.previous, survey.home
    recipe, name = partition.recipe, partition.name
    scope = _with_overrides(found, scope, policy)
    sources = recipe.sources(scope, name, previous)
    if previous and arrivals.all_gone(sources, previous):
        return _orphaned(survey, found)
    if policy.automatic:
        settle_seconds = survey.config.general.settle_seconds
        arrived = arrivals.sort_arrivals(
            sources, previous, settle_seconds, whole=recipe.settles_whole
        )
        sources, found.waiting = arrived.settled, [source.id for source in arrived.waiting]
        if arrived.blocks:
            return replace(found, state="waiting", reasons=[naming("arriving", found.waiting)])
    if not policy.prune:
        arrivals.refuse_lost_mount(sources, previous)
    patience = Patience(policy.read_limit_bytes, survey.stop)
    inputs = Hasher(home, partition.asset, partition.key, "raw", patience).inputs(sources)
    excluded = _exclusions(survey, inputs, upstream) if recipe.honours_exclusions else {}
    found.request = Request(scope, name, inputs, upstream, excluded, previous)
    found.basis = _basis(partition, found.request)
    if previous is None:
        return _never_built(found)
    found.intact = intact_files(home, previous, patience)
    reasons = differences(previous.basis, found.basis, set(found.waiting))
    if harmed := [file.path for file in owned_files(previous) if file.path not in found.intact]:
        reasons.append(naming("output missing or damaged", list(dict.fromkeys(harmed))))
    if (partition.asset, records.slot(partition.key)) in journal.pending(home):
        reasons.append("its last commit is unfinished")
    return replace(found, state="stale" if reasons else "fresh", reasons=reasons)


def _with_overrides(found: Assessment, scope: Scope[Any], policy: Policy) -> Scope[Any]:
    values = msgspec.to_builtins(scope.settings)
    found.configured = digest({name: values[name] for name in found.partition.recipe.uses})
    overrides = policy.overrides
    if overrides is None and found.previous and found.previous.configured == found.configured:
        overrides = found.previous.overrides
    found.overrides = {
        key: value for key, value in (overrides or {}).items() if value != values[key]
    }
    if not found.overrides:
        return scope
    settings = checked(values | found.overrides, type(scope.settings), "Launchpad")
    return replace(scope, settings=settings)


def _exclusions(survey: Survey, inputs: Sequence[Input], upstream: Upstream) -> dict[str, str]:
    if not survey.exclusions:
        return {}
    manifests = [one.manifest for parents in upstream.values() for one in parents if one.manifest]
    ids = [source.id for source in inputs]
    ids += [episode.episode_id for manifest in manifests for episode in manifest.episodes]
    return {one: survey.exclusions[one] for one in ids if one in survey.exclusions}


def _basis(partition: Partition, request: Request[Any]) -> Basis:
    recipe, scope = partition.recipe, request.scope
    relative = scope.home.relative
    settings = {name: getattr(scope.settings, name) for name in recipe.uses}
    return Basis(
        code_version=str(recipe.version),
        folder=relative(recipe.folder(scope, request.name)),
        settings=msgspec.json.decode(msgspec.json.encode(settings)),  # as a manifest holds them
        inputs={
            one.id: digest(one.content_hash, relative(one.path), one.problem and one.problem.rule)
            for one in request.inputs
        },
        upstream={
            f"{asset}/{partition_key(scope.variant, one.name)}": (
                f"{one.manifest and one.manifest.data_version} {one.condition}"
            )
            for asset, parents in request.upstream.items()
            for one in parents
            if one.reason != UNBUILT
        },
        excluded=dict(request.excluded),
        context={
            name: digest(value) for name, value in recipe.context(scope, request.name).items()
        },
    )


def _with_setback(survey: Survey, found: Assessment) -> Assessment:
    setback = found.setback
    if setback and found.state == "fresh":  # the inputs are back as they were
        with suppress(OSError):
            records.setback_path(survey.home, setback.asset, setback.partition_key).unlink()
        return replace(found, setback=None)
    if not setback or found.state not in ("stale", "missing"):
        return found
    if setback.basis_hash != found.basis_hash:
        return found
    if setback.kind != "held":
        return replace(found, state="failed", reasons=[setback.findings[0].message])
    if survey.config.general.publish_held:
        return found
    return replace(found, state="held", reasons=[setback.findings[0].cause, *found.reasons])


def told(survey: Survey, finding: Finding) -> str:
    return msgspec.structs.replace(finding, path=survey.home.relative(finding.path)).message


def _retry_is_due(setback: Setback | None) -> bool:
    if setback is None or setback.kind != "transient":
        return False
    return time.time() >= setback.at + retry_delay_seconds(setback.attempts)


def retry_delay_seconds(attempts: int) -> int:
    return min(_FIRST_RETRY_SECONDS << (attempts - 1), _LAST_RETRY_SECONDS)
