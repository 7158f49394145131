"""The server's addresses. Those below /api/ serve the page's own scripts, and are no interface."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Annotated

from duckdb import DuckDBPyConnection
from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from robo_assets.catalog.changed_raw import raw_statuses
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home
from robo_assets.review import browsing, deciding
from robo_assets.review.details import details
from robo_assets.review.endpoints import Count, reading, writing
from robo_assets.review.footage import MOST_FRAMES, Footage, NotFound
from robo_assets.review.guard import Guard
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.review.output_routes import OUTPUT_VIEWS, OutputsApi
from robo_assets.review.raw_check import Checked, RawCheck
from robo_assets.review.statuses import create_shown
from robo_assets.review.summaries import SUMMARIES

VIEWS = ("/", "/episode", *OUTPUT_VIEWS, *(f"/{name}" for name in SUMMARIES))
_PAGE = Path(__file__).with_name("page")


class _Query(Struct, frozen=True):
    id: str = ""
    version: str = ""
    camera: Count = 0
    start: Count = 0
    count: Annotated[int, Meta(ge=1, le=MOST_FRAMES)] = 1
    share: Annotated[float, Meta(ge=0, le=1)] = 0.5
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
        self._footage = Footage(self._catalog)
        self._decisions = deciding.Decisions(self._catalog)
        self.outputs = OutputsApi(self._catalog, self._footage, self._filtered)

    def home(self, request: Request, query: _Query) -> object:
        return {"name": self._home.root.name, "read_only": self._read_only}

    def episodes(self, request: Request, query: _Query) -> object:
        checked = self._checked(wait=False)
        with self._catalog.summarised(browsing.summarise, checked.resized) as catalog:
            listing = browsing.listing(catalog, self._filter(request), query.page)
        return listing | {"is_unchecked": checked.is_due}

    def checked(self, request: Request, query: _Query) -> object:
        """The page asks for this once it shows a list that `is_unchecked`."""
        self._checked(wait=True)
        return {}

    def ids(self, request: Request, query: _Query) -> object:
        with self._cards(wait=False) as catalog:
            return browsing.matching_ids(catalog, self._filter(request))

    def contents(self, request: Request, query: _Query) -> object:
        with self._cards(wait=False) as catalog:
            return browsing.matching_contents(catalog, self._filter(request))

    def episode(self, request: Request, query: _Query) -> object:
        with self._catalog.cursor() as catalog:
            return details(catalog, self._home, self._footage.recording(query.id))

    def recording(self, request: Request, query: _Query) -> object:
        return self._footage.recording(query.id).describe()

    def frames(self, request: Request, query: _Query) -> object:
        recording = self._footage.recording(query.id)
        if recording.version != query.version or query.camera >= len(recording.episode.cameras):
            raise UsageError("The episode's files have changed meanwhile. Reload the page.")
        return recording.frames(query.camera, query.start, query.count)

    def thumbnail(self, request: Request, query: _Query) -> object:
        headers = {"cache-control": "private, max-age=3600"} if query.version else None
        jpeg = self._footage.thumbnail(query.id, query.share, query.name)
        return Response(jpeg, 200, headers, "image/jpeg")

    def summary(self, request: Request, query: _Query) -> object:
        if query.name not in SUMMARIES:
            raise NotFound(f"There is no summary {query.name!r}.")
        resized = self._checked(wait=True).resized
        with self._catalog.cursor() as catalog:
            create_shown(catalog, raw_statuses(catalog, resized))
            return SUMMARIES[query.name](catalog, self._home)

    def _checked(self, *, wait: bool) -> Checked:
        with self._catalog.cursor() as catalog:
            return self._raw_check.result(catalog, wait=wait)

    def _cards(self, *, wait: bool) -> AbstractContextManager[DuckDBPyConnection]:
        return self._catalog.summarised(browsing.summarise, self._checked(wait=wait).resized)

    def _filter(self, request: Request) -> browsing.Filter:
        given = request.query_params
        chosen = {name: given.getlist(name) for name in browsing.FACETS}
        if any("\0" in value for _, value in given.multi_items()):
            raise UsageError("The address holds a NUL character. Clear the filter.")
        return browsing.Filter(chosen, given.get("where", "").strip(), given.get("sort", "worst"))

    @contextmanager
    def _filtered(self, request: Request) -> Iterator[tuple[DuckDBPyConnection, browsing.Filter]]:
        with self._cards(wait=True) as catalog:
            yield catalog, self._filter(request)

    def routes(self) -> list[BaseRoute]:
        home = self._home
        reads = [self.home, self.episodes, self.ids, self.episode, self.recording, self.frames]
        reads += [self.thumbnail, self.contents, self.checked, self.summary]
        return [
            *(reading(home, read, _Query) for read in reads),
            writing(home, "/decide", deciding.Request, self._decisions.make),
            writing(home, "/undo", _Undo, lambda undo: self._decisions.undo(undo.token)),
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
