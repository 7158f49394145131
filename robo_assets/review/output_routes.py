"""The addresses of what is made from episodes: sets, builds, and the trace of an output's frame."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from duckdb import DuckDBPyConnection
from msgspec import Struct
from starlette.requests import Request
from starlette.routing import BaseRoute

from robo_assets.config.loading import load_config
from robo_assets.core.errors import UsageError
from robo_assets.review import camera_matching, saving_sets, set_choice, sets, tracing
from robo_assets.review.browsing import Filter
from robo_assets.review.builds import Builds
from robo_assets.review.endpoints import Count, reading, writing
from robo_assets.review.footage import Footage
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.review.set_conflicts import Searches
from robo_assets.review.set_drafts import Draft, form_of
from robo_assets.review.set_trial import Trial
from robo_assets.review.traced_pictures import raw_picture
from robo_assets.sets.recipe import TrainingSet

OUTPUT_VIEWS = ("/sets", "/set", "/set/edit", "/trace", "/build")

# Gives the list's filter that a request's address holds, and a cursor in which it can be applied.
Filtered = Callable[[Request], AbstractContextManager[tuple[DuckDBPyConnection, Filter]]]


class _Query(Struct, frozen=True):
    asset: str = TrainingSet.asset
    name: str = ""
    id: str = ""
    path: str = ""
    episode: Count | None = None
    frame: Count | None = None
    frame_index: Count | None = None


class _Ticked(Struct, frozen=True):
    episodes: dict[str, str | None]  # by id, the content hash that the list showed


class _Build(Struct, frozen=True):
    set: str = ""


class _Condition(Struct, frozen=True):
    where: str


class OutputsApi:
    """Each method answers the route of its name."""

    def __init__(self, catalog: LiveCatalog, footage: Footage, filtered: Filtered) -> None:
        self._catalog, self._home, self._footage = catalog, catalog.home, footage
        self._filtered = filtered
        self._searches = Searches()
        self.builds = Builds(catalog)

    def where(self, request: Request, query: _Query) -> object:
        with self._filtered(request) as (catalog, wanted):
            return set_choice.where_of_filter(catalog, self._home, wanted)

    def set_form(self, request: Request, query: _Query) -> object:
        return form_of(load_config(self._home), query.name)

    def picture(self, request: Request, query: _Query) -> object:
        """Unlike a thumbnail, it is never that of another camera."""
        recording = self._footage.recording(query.id)
        return raw_picture(recording, query.name, recording.num_steps // 2)

    def sets(self, request: Request, query: _Query) -> object:
        with self._catalog.cursor() as catalog:
            return sets.all_sets(catalog, load_config(self._home))

    def set(self, request: Request, query: _Query) -> object:
        with self._catalog.cursor() as catalog:
            return sets.describe_set(catalog, load_config(self._home), query.asset, query.name)

    def outputs(self, request: Request, query: _Query) -> object:
        with self._catalog.cursor() as catalog:
            return tracing.outputs_like(catalog, query.path)

    def trace(self, request: Request, query: _Query) -> object:
        if query.frame_index is not None and query.episode is None:
            raise UsageError("A frame_index counts within an episode. Give the episode too.")
        frame = query.frame if query.frame_index is None else query.frame_index
        with self._catalog.cursor() as catalog:
            place = query.path, query.episode, frame
            return tracing.trace(catalog, self._home, self._footage, *place)

    def status(self, request: Request, query: _Query) -> object:
        return self.builds.not_fresh()

    def progress(self, request: Request, query: _Query) -> object:
        return self.builds.progress()

    def _ticked(self, ticked: _Ticked) -> object:
        with self._catalog.cursor() as catalog:
            return set_choice.where_of_ticked(catalog, ticked.episodes)

    def _with_hashes(self, condition: _Condition) -> object:
        with self._catalog.cursor() as catalog:
            return set_choice.with_hashes(catalog, condition.where)

    def _chosen(self, draft: Draft) -> object:
        trial = Trial(load_config(self._home), draft)
        candidates = trial.membership.candidates
        return camera_matching.camera_groups(candidates, trial.settings.cameras) | {
            "count": len(candidates),
            "datasets": set_choice.datasets(candidates),
            "left_out": list(trial.left_out.items()),
            "unready": trial.unready_tables,
        }

    def _conflicts(self, draft: Draft) -> object:
        return self._searches.conflicts(draft.form, lambda: Trial(load_config(self._home), draft))

    def _save(self, draft: Draft) -> None:
        with self._catalog.cursor() as catalog:
            saving_sets.save_set(catalog, self._home, draft)

    def routes(self) -> list[BaseRoute]:
        home = self._home
        reads = [self.where, self.sets, self.set, self.outputs, self.trace]
        reads += [self.set_form, self.picture, self.status, self.progress]
        return [
            *(reading(home, read, _Query) for read in reads),
            # These change nothing, but what they are asked can be too long for an address.
            writing(home, "/ticked", _Ticked, self._ticked),
            writing(home, "/with_hashes", _Condition, self._with_hashes),
            writing(home, "/chosen", Draft, self._chosen),
            writing(home, "/conflicts", Draft, self._conflicts),
            writing(home, "/match", camera_matching.Matching, camera_matching.cameras_setting),
            writing(home, "/save", Draft, self._save),
            writing(home, "/delete_set", Draft, partial(saving_sets.delete_set, home)),
            writing(home, "/build", _Build, lambda build: self.builds.start(build.set)),
            writing(home, "/stop", dict, lambda _: self.builds.stop()),
        ]
