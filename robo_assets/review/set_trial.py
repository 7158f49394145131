"""Plans a set that is not saved yet with the real planner, and publishes nothing."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from duckdb import DuckDBPyConnection

from robo_assets.build.planning.curation import curation
from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.status import statuses
from robo_assets.catalog.queries import column
from robo_assets.config.loading import Config
from robo_assets.core.errors import FindingError, UsageError
from robo_assets.core.findings import Finding
from robo_assets.core.names import partition_key
from robo_assets.core.plan import Outcome, Unit
from robo_assets.core.recipe import Request
from robo_assets.pipelines import SETS
from robo_assets.review.set_drafts import Draft
from robo_assets.review.set_fixes import OfferedRemedies
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import Disagreement
from robo_assets.sets.membership import Membership
from robo_assets.sets.objections import NOT_CHOSEN, Objection
from robo_assets.sets.planning import SetPlanner
from robo_assets.sets.preset import Preset
from robo_assets.sets.recipe import TrainingSet
from robo_assets.sets.settings import SetSettings, SetsSettings

UNNAMED = "NAME"  # stands for a new set, which may have no name yet

_SET_ASIDE = Objection("set aside for this trial", "")
_MOST_HASHED_BYTES = 1 << 26  # a table with more that is new counts as not ready


@dataclass
class Attempt:
    """What one run of the planner came to."""

    remedies: OfferedRemedies
    refusal: Finding | None = None
    groups: Sequence[Sequence[Candidate]] = ()  # any one of which would not have been refused
    findings: Sequence[Finding] = ()
    summary: dict[str, Any] = field(default_factory=dict)  # as a build would record it
    is_cut_short: bool = False  # at the user's own transforms, which a trial does not run


@dataclass
class _TrialPreset(Preset):
    only: Collection[str] | None = None
    disagreement: Disagreement | None = None

    def choose_episodes(self, membership: Membership) -> None:
        if (only := self.only) is not None:
            membership.filter(lambda one: None if one.row.episode_id in only else _SET_ASIDE)

    def settle(self, membership: Membership, disagreement: Disagreement) -> bool:
        """The last step gives only a finding, so this is where its groups can be seen."""
        self.disagreement = disagreement
        return False


class Trial:
    """It judges by the episodes' tables as they were last built, and by the present decisions."""

    def __init__(self, config: Config, draft: Draft) -> None:
        self.home, self.settings = config.home, draft.settings(config)
        self._name = draft.name if draft.seen else UNNAMED
        sets = {"": SetsSettings(sets={self._name: self.settings})}
        self._inventory = Inventory(replace(config, variants={**config.variants, SETS.name: sets}))
        partition = Partition(TrainingSet.asset, partition_key("", self._name))
        scope, recipe = self._inventory.scope(partition.asset, ""), partition.recipe
        assert scope and isinstance(recipe, TrainingSet)
        self._recipe, upstream = recipe, self._inventory.upstream_of(partition)
        excluded, edits = curation(self._inventory, partition, (), upstream)
        saved = Partition(TrainingSet.asset, partition_key("", draft.name))
        previous = self._inventory.current(saved) if draft.name else None
        self._request = Request(
            scope, self._name, (), upstream, excluded, previous, edits=edits, is_trial=True
        )

    @cached_property
    def membership(self) -> Membership:
        """The episodes that the set starts from, before any check."""
        try:
            return SetPlanner(self._preset(self.settings, None)).membership
        except FindingError as refusal:  # its path is only the set's folder
            raise UsageError(f"{refusal.finding.cause} {refusal.finding.remedy}") from None

    @cached_property
    def unready_tables(self) -> list[str]:
        """Those that a build would make first, so that it may find more than a trial can."""
        assets = [source.asset for source in self._recipe.sources]
        found = statuses(self._inventory, assets, read_limit_bytes=_MOST_HASHED_BYTES)
        return [
            one.partition.name
            for one in found
            if one.partition.asset in assets
            and one.state in ("stale", "missing")
            and one.partition.variant == ""
        ]

    def require_episodes(self, catalog: DuckDBPyConnection) -> None:
        """Refuses a set that would be empty."""
        if self.membership.candidates:
            return
        # Some sources are listed for sets only once the config has one.
        query = f"""
            SELECT count(*) FROM episodes WHERE ({self.settings.where.strip() or "true"}\n)
                AND status = 'ok'
                AND source IN (SELECT source FROM stored.assets WHERE is_episode_table)
        """
        if not (self.unready_tables and column(catalog, query)[0]):
            raise UsageError(f"The set was not saved, as it would be empty. {self.why_empty}")

    @property
    def why_empty(self) -> str:
        reasons = [f"{count:,} {why}" for why, count in self.left_out.items()]
        return f"Left out: {'; '.join(reasons)}." if reasons else "It chooses no episode."

    @property
    def left_out(self) -> dict[str, int]:
        """Of the episodes that `where` chooses."""
        left_out = self.membership.left_out
        return {why: count for why, count in left_out.items() if why != NOT_CHOSEN.reason}

    def is_own_folder(self, path: str) -> bool:
        return Path(path).is_relative_to(self._recipe.folder(self._request.scope, self._name))

    def attempt(
        self, settings: SetSettings, only: Collection[str] | None, run: Callable[[Unit], Outcome]
    ) -> Attempt:
        """With other `settings` perhaps, and `only` some of the episodes."""
        attempt = Attempt(OfferedRemedies(self._name, settings))
        try:
            preset = self._preset(settings, only)
            preset.remedies = attempt.remedies
            plan = SetPlanner(preset).plan()
            if plan.next_round:
                return replace(attempt, is_cut_short=True)
            with TemporaryDirectory() as scratch:
                result = plan.finish([run(unit) for unit in plan.units], Path(scratch))
        except Disagreement as refusal:
            return replace(attempt, refusal=refusal.finding, groups=refusal.groups)
        except FindingError as refusal:
            return replace(attempt, refusal=refusal.finding)
        return replace(
            attempt,
            refusal=result.failure,
            groups=preset.disagreement.groups if preset.disagreement else (),
            findings=result.findings,
            summary=dict(result.summary),
        )

    def _preset(self, settings: SetSettings, only: Collection[str] | None) -> _TrialPreset:
        scope = replace(self._request.scope, settings=SetsSettings(sets={self._name: settings}))
        preset = self._recipe.preset(replace(self._request, scope=scope))
        return _TrialPreset(**vars(preset), only=only)
