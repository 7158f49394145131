"""The addresses of what is made from episodes: sets, builds, and the trace of an output's frame."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from duckdb import DuckDBPyConnection
from msgspec import Struct
from starlette.requests import Request
from starlette.routing import BaseRoute

from robo_assets.config.loading import load_config
from robo_assets.core.errors import UsageError
from robo_assets.review import saving_sets, sets, tracing
from robo_assets.review.browsing import Filter
from robo_assets.review.builds import Builds
from robo_assets.review.endpoints import Count, reading, writing
from robo_assets.review.footage import Footage
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.sets.recipe import TrainingSet

OUTPUT_VIEWS = ("/sets", "/set", "/trace", "/build")

# Gives the list's filter that a request's address holds, and a cursor in which it can be applied.
Filtered = Callable[[Request], AbstractContextManager[tuple[DuckDBPyConnection, Filter]]]


class _Query(Struct, frozen=True):
    asset: str = TrainingSet.asset
    name: str = ""
    path: str = ""
    episode: Count | None = None
    frame: Count | None = None
    frame_index: Count | None = None


class OutputsApi:
    """Each method answers the route of its name."""

    def __init__(self, catalog: LiveCatalog, footage: Footage, filtered: Filtered) -> None:
        self._catalog, self._home, self._footage = catalog, catalog.home, footage
        self._filtered = filtered
        self.builds = Builds(catalog)

    def where(self, request: Request, query: _Query) -> object:
        with self._filtered(request) as (catalog, wanted):
            return saving_sets.proposed_where(catalog, self._home, wanted)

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

    def _save(self, new: saving_sets.NewSet) -> None:
        with self._catalog.cursor() as catalog:
            saving_sets.save_set(catalog, self._home, new)

    def routes(self) -> list[BaseRoute]:
        home = self._home
        reads = [self.where, self.sets, self.set, self.outputs, self.trace]
        reads += [self.status, self.progress]
        return [
            *(reading(home, read, _Query) for read in reads),
            writing(home, "/save", saving_sets.NewSet, self._save),
            writing(home, "/build", dict, lambda _: self.builds.start()),
            writing(home, "/stop", dict, lambda _: self.builds.stop()),
        ]
