"""The server's addresses. Those below /api/ serve the page's own scripts, and are no interface."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

from duckdb import DuckDBPyConnection
from msgspec import Meta, Struct, convert
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from robo_assets.catalog.changed_raw import raw_statuses
from robo_assets.core.digest import digest
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home
from robo_assets.review import browsing, deciding, reviewed
from robo_assets.review.details import details
from robo_assets.review.endpoints import Count, reading, writing
from robo_assets.review.footage import MOST_FRAMES, Footage, NotFound
from robo_assets.review.guard import Guard
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.review.output_routes import OUTPUT_VIEWS, OutputsApi
from robo_assets.review.picture_search import Found, PictureSearch, Sought
from robo_assets.review.raw_check import RawCheck
from robo_assets.review.statuses import create_shown
from robo_assets.review.summaries import SUMMARIES
from robo_assets.review.trims import Trims

VIEWS = ("/", "/episode", "/history", *OUTPUT_VIEWS, *(f"/{name}" for name in SUMMARIES))
_PAGE = Path(__file__).with_name("page")


class _Query(Struct, frozen=True):
    id: str = ""
    version: str = ""
    camera: Count = 0
    start: Count = 0
    count: Annotated[int, Meta(ge=1, le=MOST_FRAMES)] = 1
    share: Annotated[float, Meta(ge=0, le=1)] = 0.5
    step: Count | None = None
    page: Count = 1
    name: str = ""


class _Undo(Struct, frozen=True):
    token: str


class _Api:
    """Each method answers the route of its name, in a thread of its own."""

    def __init__(self, home: Home, *, read_only: bool) -> None:
        self._home, self._read_only = home, read_only
        self._catalog = LiveCatalog(home)
        self._raw_check = RawCheck(home)
        self._trims = Trims(home)
        self._pictures = PictureSearch(home)
        self._footage = Footage(self._catalog)
        self._decisions = deciding.Decisions(self._catalog)
        self.outputs = OutputsApi(self._catalog, self._footage, self._filtered)

    def home(self, request: Request, query: _Query) -> object:
        return {
            "name": self._home.root.name,
            "read_only": self._read_only,
            "searches_pictures": self._pictures.is_on,
        }

    def state(self, request: Request, query: _Query) -> object:
        """The list asks again and again, to learn of what others decide, mark and build."""
        return digest(self._catalog.state(), reviewed.read_marks(self._home))

    def episodes(self, request: Request, query: _Query) -> object:
        state, (wanted, found) = self.state(request, query), self._filter(request)
        marks, is_unchecked = self._marks(wait=False)
        with self._catalog.summarised(browsing.summarise, marks) as catalog:
            if found:
                wanted, found = found.narrowing(catalog, wanted)
            listing = browsing.listing(catalog, wanted, query.page)
        listing |= found._asdict() if found else {}
        return listing | {"is_unchecked": is_unchecked, "state": state}

    def checked(self, request: Request, query: _Query) -> object:
        """The page asks for this once it shows a list that `is_unchecked`."""
        self._marks(wait=True)
        return {}

    def ids(self, request: Request, query: _Query) -> object:
        with self._filtered(request, wait=False) as (catalog, wanted):
            return browsing.matching_ids(catalog, wanted)

    def contents(self, request: Request, query: _Query) -> object:
        with self._filtered(request, wait=False) as (catalog, wanted):
            return browsing.matching_contents(catalog, wanted)

    def facet(self, request: Request, query: _Query) -> object:
        with self._filtered(request, wait=False) as (catalog, wanted):
            return browsing.all_values(catalog, wanted, query.name)

    def history(self, request: Request, query: _Query) -> object:
        return self._decisions.history.page(query.page)

    def episode(self, request: Request, query: _Query) -> object:
        with self._catalog.cursor() as catalog:
            trimmed = self._trims.dealt_with(catalog, wait=False).rules.get(query.id, ())
            return details(catalog, self._home, self._footage.recording(query.id), trimmed)

    def recording(self, request: Request, query: _Query) -> object:
        return self._footage.recording(query.id).describe()

    def frames(self, request: Request, query: _Query) -> object:
        recording = self._footage.recording(query.id)
        if recording.version != query.version or query.camera >= len(recording.episode.cameras):
            raise UsageError("The episode's files have changed meanwhile. Reload the page.")
        return recording.frames(query.camera, query.start, query.count)

    def thumbnail(self, request: Request, query: _Query) -> object:
        headers = {"cache-control": "private, max-age=3600"} if query.version else None
        jpeg = self._footage.thumbnail(query.id, query.share, query.name, query.step)
        return Response(jpeg, 200, headers, "image/jpeg")

    def summary(self, request: Request, query: _Query) -> object:
        if query.name not in SUMMARIES:
            raise NotFound(f"There is no summary {query.name!r}.")
        marks, _ = self._marks(wait=True)
        with self._catalog.cursor() as catalog:
            create_shown(catalog, raw_statuses(catalog, marks.resized), marks.trimmed)
            return SUMMARIES[query.name](catalog, self._home)

    def _marks(self, *, wait: bool) -> tuple[browsing.Marks, bool]:
        """Also says whether some of them would have taken a wait."""
        with self._catalog.cursor() as catalog:
            checked = self._raw_check.result(catalog, wait=wait)
            trimmed = self._trims.dealt_with(catalog, wait=wait)
        marks = browsing.Marks(checked.resized, trimmed.rules, reviewed.read_marks(self._home))
        return marks, checked.is_due or not trimmed.is_complete

    def _filter(self, request: Request) -> tuple[browsing.Filter, Found | None]:
        given = request.query_params
        chosen = {name: given.getlist(name) for name in browsing.FACETS}
        if any("\0" in value for _, value in given.multi_items()):
            raise UsageError("The address holds a NUL character. Clear the filter.")
        found = self._pictures.find(convert(dict(given), Sought, strict=False))
        wanted = browsing.Filter(
            chosen,
            where=given.get("where", "").strip(),
            order=given.get("sort", browsing.BEST_MATCH if found else "worst"),
            is_reversed="reversed" in given,
            words=given.get("words", ""),
        )
        return wanted, found

    @contextmanager
    def _filtered(
        self, request: Request, *, wait: bool = True
    ) -> Iterator[tuple[DuckDBPyConnection, browsing.Filter]]:
        (wanted, found), (marks, _) = self._filter(request), self._marks(wait=wait)
        with self._catalog.summarised(browsing.summarise, marks) as catalog:
            yield catalog, found.narrowing(catalog, wanted)[0] if found else wanted

    def routes(self) -> list[BaseRoute]:
        home = self._home
        reads = [self.home, self.episodes, self.ids, self.episode, self.recording, self.frames]
        reads += [self.thumbnail, self.contents, self.checked, self.summary, self.facet]
        reads += [self.state, self.history]
        return [
            *(reading(home, read, _Query) for read in reads),
            writing(home, "/decide", deciding.Request, self._decisions.make),
            writing(home, "/undo", _Undo, lambda undo: self._decisions.undo(undo.token)),
            writing(home, "/mark", reviewed.Marking, partial(reviewed.mark, home)),
            *self.outputs.routes(),
        ]


def _file(path: Path) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        return FileResponse(path)

    return endpoint


def create_app(home: Home, *, host: str, read_only: bool) -> Starlette:
    api = _Api(home, read_only=read_only)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        api.outputs.builds.stop()

    routes = [
        *(Route(view, _file(_PAGE / "index.html")) for view in VIEWS),
        Mount("/api", routes=api.routes()),
        Mount("/page", StaticFiles(directory=_PAGE)),
    ]
    guard = Middleware(Guard, host=host, read_only=read_only)
    return Starlette(routes=routes, middleware=[guard], lifespan=lifespan)
