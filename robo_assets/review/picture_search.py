"""The list's search by what the pictures show, or by likeness to one episode."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Annotated, NamedTuple

from duckdb import DuckDBPyConnection
from msgspec import Meta, Struct

from robo_assets.api.searching import Hit, Search
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.review.browsing import PAGE, Filter, matching_ids

_MOST_HITS = 10_000


class Sought(Struct, frozen=True):
    """As the list's address names it."""

    pictures: str | None = None
    like: str | None = None
    top: Annotated[int, Meta(ge=1, le=_MOST_HITS)] = PAGE


class Found(NamedTuple):
    hits: dict[str, Hit]  # by id, best first
    top: int
    unsearched: int

    def narrowing(self, catalog: DuckDBPyConnection, wanted: Filter) -> tuple[Filter, "Found"]:
        """The `top` best of the episodes that the rest of the filter leaves."""
        allowed = set(matching_ids(catalog, replace(wanted, order="recorded")))
        best = list(islice((name for name in self.hits if name in allowed), self.top))
        hits = {name: self.hits[name] for name in best}
        return replace(wanted, hits=best), self._replace(hits=hits)


class PictureSearch:
    def __init__(self, home: Home) -> None:
        self._search = Search(home)

    @property
    def is_on(self) -> bool:
        with suppress(RoboAssetsError):  # the page must open with a bad config, to say so
            return self._search.is_on
        return False

    def find(self, sought: Sought) -> Found | None:
        if sought.like is not None:
            results = self._search.like(sought.like)
        elif sought.pictures is not None:
            results = self._search.by_text(sought.pictures)
        else:
            return None
        hits = {hit.episode_id: hit for hit in results.hits}
        return Found(hits, sought.top, results.unsearched)
