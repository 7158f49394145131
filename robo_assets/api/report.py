"""What a build has to say when it ends. A command prints it, and a program is warned of it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from robo_assets.api.unasked import unasked_lines
from robo_assets.build.planning.home_findings import home_findings
from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.config.loading import Config
from robo_assets.core.findings import Finding, in_variant
from robo_assets.core.home import Home
from robo_assets.core.names import counted
from robo_assets.table.reading import used_elsewhere

# Other notes describe the data, and wait in the catalog. These describe what the build did.
_NOTES_TO_PRINT = {"renumbered", "episode_removed", "output_changed", "output_moved"}
_NOTES_TO_PRINT |= {
    "episodes_changed",
    "steps_joined",
    "launchpad_dropped",
    "exclusion_followed",
    "edit_followed",
    "copy_of_excluded",
    "hub_commit",
    "columns_mapped",
    "column_types_mixed",
    "slow_to_read",
}
ONLY_PRINTED = {"asset_failed", "upstream_unbuilt"}


@dataclass(frozen=True)
class Report:
    home: Home
    statuses: Sequence[PartitionStatus]
    shown: Sequence[PartitionStatus]  # without those that nobody asked for
    findings: Sequence[Finding]  # all of those, also from earlier builds
    told: Sequence[Finding]  # those that the user must hear of now
    has_failed: bool
    remarks: Sequence[str] = ()  # on partitions that are not as the user would expect
    seconds: float = 0.0

    @property
    def headlines(self) -> list[str]:
        """What each set took and left out."""
        fresh = (one.manifest for one in self.shown if one.manifest and one.state == "fresh")
        headlines = (manifest.summary.get("headline") for manifest in fresh)
        return list(filter(None, dict.fromkeys(headlines)))

    @property
    def nothing_to_build(self) -> str:
        """Why there are no statuses."""
        if self.home.embedded:  # it has no raw/, and reads none
            return "Nothing to build: this folder of `convert` or `export` has no such output."
        return f"Nothing to build: there are no recordings yet. Put them in {self.home.root}/raw."


def report_of(
    config: Config,
    statuses: Sequence[PartitionStatus],
    policy: Policy,
    seconds: float,
    is_unasked: Callable[[Partition], bool] = lambda partition: False,
) -> Report:
    """A partition that nobody asked for cannot make the build fail."""
    shown = [status for status in statuses if not is_unasked(status.partition)]
    reported = [status for status in shown if status.attempted or policy.strict]
    of_home = home_findings(Inventory(config), statuses, thorough=bool(reported))
    new = [*_findings_of(reported), *of_home]
    too_lax = policy.strict and any(finding.severity != "info" for finding in new)
    told = [
        _naming_the_home(config.home, finding)
        for finding in new
        if finding.severity != "info" or (reported and finding.rule in _NOTES_TO_PRINT)
    ]
    remarks = [line for status in shown for line in _remarks(status)]
    for status in statuses:
        if is_unasked(status.partition):
            remarks += unasked_lines(status)
    has_failed = too_lax or any(status.outcome in ("failed", "blocked") for status in shown)
    findings = [_naming_the_home(config.home, one) for one in (*_findings_of(shown), *of_home)]
    return Report(config.home, statuses, shown, findings, told, has_failed, remarks, seconds)


def refusal_of(config: Config, statuses: Sequence[PartitionStatus]) -> Report:
    """Of an export that keeps no records, so that nothing can be looked up afterwards."""
    findings = [finding for status in statuses for finding in status.findings]
    findings += home_findings(Inventory(config), statuses, thorough=True)
    told = [finding for finding in findings if finding.severity != "info"]
    return Report(config.home, statuses, statuses, findings, told, has_failed=True)


def _findings_of(statuses: Sequence[PartitionStatus]) -> Iterator[Finding]:
    for status in statuses:
        yield from in_variant(status.partition.variant, status.findings)


def _remarks(status: PartitionStatus) -> Iterator[str]:
    if status.caveat:
        yield f"{status.partition}: {status.caveat}."
    if status.outcome in ("orphaned", "blocked"):
        advice = " Its output is kept until --prune." if status.outcome == "orphaned" else ""
        yield f"{status.partition} is {status.outcome}: {status.reasons[0]}.{advice}"


def _naming_the_home(home: Home, finding: Finding) -> Finding:
    """Paths are relative to the home, which for `convert` is the output folder itself."""
    return replace(finding, path=str(home.root)) if finding.path == "." else finding


def left_out(statuses: Sequence[PartitionStatus]) -> Iterator[str]:
    """As the catalog counts: an episode that any variant uses is not quarantined."""
    built = [(status.partition.variant, status.manifest) for status in statuses if status.manifest]
    broken = {
        (variant, name)
        for variant, manifest in built
        for name, status in manifest.left_out.items()
        if status == "quarantined"
    }
    usable = used_elsewhere([manifest for _, manifest in built])
    excluded = {name for _, manifest in built for name in manifest.fingerprint.excluded}
    if quarantined := {name for _, name in broken} - usable - excluded:
        yield f"{counted(len(quarantined), 'episode')} quarantined."
    for variant, count in sorted(Counter(v for v, name in broken if name in usable).items()):
        where = f"the variant {variant}" if variant else "the default settings"
        yield f"{counted(count, 'episode')} left out only by {where}."
    if excluded:
        yield f"{counted(len(excluded), 'episode')} excluded."
