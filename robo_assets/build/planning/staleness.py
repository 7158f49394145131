"""The one judgement of a partition's state, which sensors, `build` and `status` all use."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import msgspec

from robo_assets.build.planning import holds, lost_inputs, settling
from robo_assets.build.planning.curation import curation
from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.stale_reasons import differences, naming
from robo_assets.checks.registry import checks_version
from robo_assets.config.loading import checked
from robo_assets.core.digest import digest
from robo_assets.core.errors import FindingError, TransientError
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home, relative_findings
from robo_assets.core.manifest import FailedAttempt, Fingerprint, Manifest, StoredFile
from robo_assets.core.names import partition_key, printable
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.records import journal, manifests
from robo_assets.records.hashing import HashBudget, Hasher, TooMuchToRead
from robo_assets.records.integrity import intact_files, owned_files
from robo_assets.records.summaries import outline
from robo_assets.table.source import EpisodeTable

# "waiting" is a sensor's view of a copy under way; "blocked" stands on a failed upstream.
State = Literal["fresh", "stale", "missing", "held", "failed", "orphaned", "waiting", "blocked"]
NOT_READ_YET = "many of its files have not been read yet"


@dataclass
class Assessment:
    partition: Partition
    state: State
    reasons: list[str]
    previous: Manifest | None
    failed_attempt: FailedAttempt | None = None
    request: Request[Any] | None = None  # None where there is nothing to build from
    fingerprint: Fingerprint | None = None
    refusal: FindingError | None = None  # known before any work: a build would fail with it
    intact: Mapping[str, StoredFile] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)
    configured: str = ""
    waiting: Sequence[str] = ()  # ids of sources that are still arriving
    stalled: Sequence[str] = ()  # those of them that have stopped short of complete
    incomplete: Sequence[Finding] = ()  # what its new sources lack
    hold: Sequence[Finding] = ()  # why it is held, where that is known without a run
    follows_upstream: bool = False  # what it needs is known only once its upstream is built

    @cached_property
    def plan(self) -> Plan:
        assert self.request is not None
        return self.partition.recipe.plan(self.request)

    @cached_property
    def fingerprint_hash(self) -> str:
        return digest(self.fingerprint, self.refusal and printable(str(self.refusal)))

    @property
    def inputs(self) -> Mapping[str, str] | None:
        return self.fingerprint.inputs if self.fingerprint else None

    @property
    def findings(self) -> Sequence[Finding]:
        """Those of the attempt that left it failed or held, else those of its last build."""
        built = self.previous.findings if self.previous else []
        if self.hold:
            return [*self.hold, *built]
        attempt = self.failed_attempt if self.state in ("failed", "held") else None
        return attempt.findings if attempt else built

    def is_due(self, policy: Policy) -> bool:
        """Whether a build under `policy` takes the partition on."""
        match self.state:
            case "stale" | "missing":
                return True
            case "fresh":
                # Siblings are committed together, so a run for each would commit all each time.
                return policy.force or (
                    policy.always and not self.partition.is_committed_with_siblings
                )
            case "held":
                return not policy.automatic
            case "failed":
                kind = self.failed_attempt and self.failed_attempt.kind
                return not policy.automatic or kind == "transient"
            case "orphaned":
                return policy.prune or self.previous is None
        return False


def assess(inventory: Inventory, partition: Partition, policy: Policy) -> Assessment:
    """Everything but "held", which takes a plan: see `with_hold`."""
    assessment = Assessment(
        partition, "stale", [], inventory.current(partition), inventory.failed_attempt(partition)
    )
    scope = inventory.scope(partition.asset, partition.variant)
    if scope is None:
        return replace(assessment, state="orphaned", reasons=["its variant is gone"])
    if inventory.is_abandoned(partition):
        return _with_failed_attempt(inventory, _orphaned(inventory, assessment))
    upstream = inventory.upstream_of(partition)
    if blocker := inventory.blocked_by(partition):
        return replace(assessment, state="blocked", reasons=[f"{blocker} has no good build"])
    if partition.name not in inventory.listed(partition.asset, partition.variant):
        superseded = partition.source and partition.source.is_superseded(scope, partition.name)
        reason = "another partition stands for it" if superseded else "it is no longer selected"
        return replace(assessment, reasons=[reason])
    try:
        assessment = _compare(inventory, assessment, scope, upstream, policy)
    except TooMuchToRead:
        if not (assessment.previous or assessment.failed_attempt):
            return _never_built(assessment)
        return replace(assessment, reasons=[NOT_READ_YET])
    except FindingError as refusal:
        assessment = _refused(inventory, assessment, refusal)
    return _with_failed_attempt(inventory, assessment)


def assess_group(
    inventory: Inventory, partitions: Sequence[Partition], policy: Policy
) -> list[Assessment]:
    """Partitions that are committed together, as a build under `policy` sees them."""
    group = [assess(inventory, partition, policy) for partition in partitions]
    return [with_hold(inventory, assessment) for assessment in group] if policy.automatic else group


def is_due(group: Sequence[Assessment], policy: Policy) -> bool:
    return any(assessment.is_due(policy) for assessment in group)


def with_hold(inventory: Inventory, assessment: Assessment) -> Assessment:
    """Marks a change that sensors must leave to a person, as far as the plan can foresee it."""
    if (
        assessment.state != "stale"
        or not assessment.request
        or inventory.config.general.publish_held
    ):
        return assessment
    with suppress(FindingError):  # the build will fail with it, and say so
        if holds.has_promise(assessment.previous) and assessment.plan.layout:
            problems = [
                source.problem.about(source.id)
                for source in assessment.request.inputs
                if source.problem
            ]
            findings = holds.hold_findings(assessment.request, assessment.plan.layout, problems)
            if findings:
                assessment.hold = relative_findings(inventory.home, findings)
                assessment.state, assessment.reasons = (
                    "held",
                    [holds.reason(assessment.hold[0]), *assessment.reasons],
                )
    return assessment


def _orphaned(inventory: Inventory, assessment: Assessment) -> Assessment:
    if assessment.previous and (finding := lost_inputs.denied(inventory.home, assessment.previous)):
        return _refused(inventory, assessment, TransientError.of(finding))
    return replace(assessment, state="orphaned", reasons=["its inputs are gone"])


def _refused(inventory: Inventory, assessment: Assessment, refusal: FindingError) -> Assessment:
    return replace(assessment, refusal=refusal, reasons=[refusal_message(inventory.home, refusal)])


def _never_built(assessment: Assessment) -> Assessment:
    return replace(assessment, state="missing", reasons=["it has never been built"])


def _compare(
    inventory: Inventory,
    assessment: Assessment,
    scope: Scope[Any],
    upstream: Upstream,
    policy: Policy,
) -> Assessment:
    partition, previous, home = assessment.partition, assessment.previous, inventory.home
    recipe, name = partition.recipe, partition.name
    scope = _with_overrides(assessment, scope, policy)
    source = partition.source
    listed = source.inputs(scope, name, previous) if source else ()
    if previous and lost_inputs.all_gone(listed, previous):
        return _orphaned(inventory, assessment)
    known = {record.id for record in outline(previous).inputs} if previous else ()
    new = (files for files in listed if not files.complete and files.id not in known)
    assessment.incomplete = relative_findings(home, [one.problem for one in new if one.problem])
    if policy.automatic and source:
        quiet_before = inventory.began_at - inventory.config.general.settle_seconds
        arrived = settling.sort_arrivals(listed, previous, quiet_before, whole=source.settles_whole)
        listed, assessment.waiting = arrived.settled, [files.id for files in arrived.waiting]
        assessment.stalled = [files.id for files in arrived.stalled]
        if arrived.blocks:
            return replace(
                assessment, state="waiting", reasons=[naming("arriving", assessment.waiting)]
            )
    if not policy.prune:
        lost_inputs.refuse_lost_mount(listed, previous)
    must_read = policy.read_unbuilt or previous or assessment.failed_attempt
    budget = HashBudget(policy.read_limit_bytes if must_read else 1, inventory.stop)
    inputs = Hasher(home, partition.asset, partition.key, "raw", budget).inputs(listed)
    excluded, edits = curation(inventory, partition, inputs, upstream)
    request = Request(scope, name, inputs, upstream, excluded, previous, policy.prune, edits)
    if previous and source and not policy.prune:
        lost_inputs.refuse_lost_files(source, request, previous)
    if previous:
        lost_inputs.refuse_lost_upstream(recipe, request, previous)
    assessment.request = request
    assessment.fingerprint = _fingerprint(partition, assessment.request)
    if previous is None:
        return _never_built(assessment)
    assessment.intact = intact_files(home, previous, budget)
    reasons = differences(previous.fingerprint, assessment.fingerprint, set(assessment.waiting))
    if damaged := [
        file.path for file in owned_files(previous) if file.path not in assessment.intact
    ]:
        reasons.append(naming("output missing or damaged", list(dict.fromkeys(damaged))))
    timeout_seconds = inventory.config.general.decoder_timeout_seconds
    if any(seconds < timeout_seconds for seconds in outline(previous).timeouts):
        reasons.append("decoder_timeout_seconds was raised")
    if (partition.asset, manifests.slot(partition.key)) in journal.pending(home):
        reasons.append("its last commit is unfinished")
    return replace(assessment, state="stale" if reasons else "fresh", reasons=reasons)


def _with_overrides(assessment: Assessment, scope: Scope[Any], policy: Policy) -> Scope[Any]:
    values = msgspec.to_builtins(scope.settings)
    used = {name: values[name] for name in assessment.partition.recipe.uses}
    assessment.configured = digest(used)
    overrides = dict(policy.overrides)
    previous = None if policy.reset_overrides else assessment.previous
    if previous and previous.overrides:
        # An earlier release hashed only the settings that the asset had then.
        used_then = {name: used[name] for name in used if name in previous.fingerprint.settings}
        if previous.configured in (assessment.configured, digest(used_then)):
            overrides = previous.overrides | overrides
    # Only what the Launchpad offers. A downloaded manifest could hold any key, such as whole sets.
    assessment.overrides = {
        key: value for key, value in overrides.items() if key in used and value != used[key]
    }
    if not assessment.overrides:
        return scope
    settings = checked(values | assessment.overrides, type(scope.settings), "Launchpad")
    return replace(scope, settings=settings)


def _fingerprint(partition: Partition, request: Request[Any]) -> Fingerprint:
    recipe, scope = partition.recipe, request.scope
    relative = scope.home.relative
    settings = recipe.settings(scope, request.name)
    context = dict(recipe.context(scope, request.name))
    if isinstance(recipe, EpisodeTable):
        context["the list of checks"] = checks_version()
    own = recipe.own_episodes(request) if request.excluded or request.edits else None
    return Fingerprint(
        code_version=str(recipe.version),
        folder=relative(recipe.folder(scope, request.name)),
        settings=msgspec.json.decode(msgspec.json.encode(settings)),  # as a manifest holds them
        inputs={
            source.id: digest(
                source.content_hash, relative(source.path), source.problem and source.problem.rule
            )
            for source in request.inputs
        },
        upstream={
            f"{asset}/{partition_key(scope.variant, parent.name)}": (
                f"{parent.manifest and parent.manifest.data_version} {parent.condition}"
            )
            for asset, parents in request.upstream.items()
            for parent in parents
            if not parent.is_unbuilt
        },
        excluded={n: why for n, why in request.excluded.items() if own is None or n in own},
        edits={n: str(edit) for n, edit in request.edits.items() if own is None or n in own},
        context={name: digest(value) for name, value in context.items()},
    )


def _with_failed_attempt(inventory: Inventory, assessment: Assessment) -> Assessment:
    failed_attempt = assessment.failed_attempt
    if failed_attempt and assessment.state == "fresh":  # the inputs are back as they were
        inventory.clear_failed_attempt(assessment.partition)
        return replace(assessment, failed_attempt=None)
    if not failed_attempt or assessment.state not in ("stale", "missing"):
        return assessment
    if failed_attempt.fingerprint_hash != assessment.fingerprint_hash:
        return assessment
    if failed_attempt.kind != "held":
        return replace(assessment, state="failed", reasons=failure_reasons(failed_attempt.findings))
    if inventory.config.general.publish_held:
        return assessment
    return replace(
        assessment,
        state="held",
        reasons=[holds.reason(failed_attempt.findings[0]), *assessment.reasons],
    )


def refusal_message(home: Home, refusal: FindingError) -> str:
    return relative_findings(home, [refusal.finding])[0].message


def failure_reasons(findings: Sequence[Finding]) -> list[str]:
    """The first finding is the reason. Where it only points at the others, one of those too."""
    causes = (finding for finding in findings[1:] if finding.severity == "error")
    shown = [findings[0], *islice(causes, findings[0].rule == "nothing_usable")]
    return [finding.message for finding in shown]
