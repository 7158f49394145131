"""Settings and exclusions that name nothing, and so would fail in silence."""

import os
from collections.abc import Iterable, Iterator

from robo_assets.building.builder import Report
from robo_assets.building.survey import Survey
from robo_assets.core.findings import Finding, warning
from robo_assets.core.listing import list_folder
from robo_assets.core.manifest import Manifest, Setback
from robo_assets.recipes import PIPELINES
from robo_assets.store import records


def loose_ends(survey: Survey, reports: Iterable[Report]) -> list[Finding]:
    return [*_unreachable_raw_folders(survey), *_unmatched_exclusions(survey, reports)]


def _unreachable_raw_folders(survey: Survey) -> Iterator[Finding]:
    """Those that have no partition to tell of it. A default folder may simply be absent."""
    for pipeline in PIPELINES:
        for variant, scope in survey.config.scopes(pipeline).items():
            is_meant = scope.settings.raw or os.path.lexists(scope.raw)
            problem = is_meant and not _can_list(scope.raw) and list_folder(scope.raw).problem
            if problem and not survey.partitions(pipeline.recipes[0].asset, variant):
                table = f"{pipeline.name}.variants.{variant}" if variant else pipeline.name
                yield warning(
                    "raw_unreachable",
                    survey.home.relative(scope.raw),
                    f"{problem.cause} So [{table}] has nothing to build.",
                    "Check `raw` in the config, the mount and its permissions.",
                )


def _can_list(folder: os.PathLike[str]) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK)


def _unmatched_exclusions(survey: Survey, reports: Iterable[Report]) -> Iterator[Finding]:
    """An episode that was renamed has a new id, and its exclusion no longer holds it back."""
    unmatched = set(survey.exclusions)
    for record in _records(survey, reports):
        if not unmatched:
            break
        unmatched.difference_update(one.episode_id for one in (record.episodes if record else ()))
    for episode_id in sorted(unmatched):
        yield warning(
            "exclusion_unmatched",
            survey.home.relative(survey.home.exclusions_file),
            f"It excludes {episode_id}, and no build has met such an episode.",
            "If it was renamed, exclude it again; if it was deleted, remove its line.",
        )


def _records(survey: Survey, reports: Iterable[Report]) -> Iterator[Manifest | Setback | None]:
    """Those at hand first, so that most commands read nothing more."""
    yield from (report.manifest for report in reports)
    yield from map(records.read_setback, records.setback_paths(survey.home))
    yield from records.all_current(survey.home)
