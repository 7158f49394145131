"""The server's addresses. Those below /api/ serve the page's own scripts, and are no interface."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from duckdb import DuckDBPyConnection
from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from robo_assets.catalog.changed_raw import raw_statuses
from robo_assets.config.loading import load_config
from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.core.home import Home
from robo_assets.core.names import printable
from robo_assets.review import browsing, deciding, saving_sets, sets, tracing
from robo_assets.review.builds import Builds
from robo_assets.review.details import details
from robo_assets.review.footage import MOST_FRAMES, Footage, NotFound
from robo_assets.review.guard import Guard
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.review.opening import failure_note
from robo_assets.review.raw_check import Checked, RawCheck
from robo_assets.review.statuses import create_shown
from robo_assets.review.summaries import SUMMARIES
from robo_assets.sets.recipe import TrainingSet

T = TypeVar("T")
Count = Annotated[int, Meta(ge=0, le=1 << 40)]

VIEWS = ("/", "/episode", "/sets", "/set", "/trace", "/build", *(f"/{name}" for name in SUMMARIES))
_PAGE = Path(__file__).with_name("page")


class _Query(Struct, frozen=True):
    id: str = ""
    version: str = ""
    camera: Count = 0
    start: Count = 0
    count: Annotated[int, Meta(ge=1, le=MOST_FRAMES)] = 1
    share: Annotated[float, Meta(ge=0, le=1)] = 0.5
    page: Count = 1
    asset: str = TrainingSet.asset
    name: str = ""
    path: str = ""
    episode: Count | None = None
    frame: Count | None = None
    frame_index: Count | None = None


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
        self.builds = Builds(self._catalog)

    def home(self, request: Request, query: _Query) -> object:
        return {"name": self._home.root.name, "read_only": self._read_only}

    def episodes(self, request: Request, query: _Query) -> object:
        checked = self._checked(wait=False)
        with self._catalog.summarised(browsing.summarise, checked.resized) as catalog:
            listing = browsing.listing(catalog, _filter(request), query.page)
        return listing | {"is_unchecked": checked.is_due}

    def checked(self, request: Request, query: _Query) -> object:
        """The page asks for this once it shows a list that `is_unchecked`."""
        self._checked(wait=True)
        return {}

    def ids(self, request: Request, query: _Query) -> object:
        with self._cards(wait=False) as catalog:
            return browsing.matching_ids(catalog, _filter(request))

    def contents(self, request: Request, query: _Query) -> object:
        with self._cards(wait=False) as catalog:
            return browsing.matching_contents(catalog, _filter(request))

    def where(self, request: Request, query: _Query) -> object:
        with self._cards(wait=True) as catalog:
            return saving_sets.proposed_where(catalog, self._home, _filter(request))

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

    def _checked(self, *, wait: bool) -> Checked:
        with self._catalog.cursor() as catalog:
            return self._raw_check.result(catalog, wait=wait)

    def _cards(self, *, wait: bool) -> AbstractContextManager[DuckDBPyConnection]:
        return self._catalog.summarised(browsing.summarise, self._checked(wait=wait).resized)

    def _save(self, new: saving_sets.NewSet) -> None:
        with self._catalog.cursor() as catalog:
            saving_sets.save_set(catalog, self._home, new)

    def routes(self) -> list[BaseRoute]:
        reads = [self.home, self.episodes, self.ids, self.where, self.episode, self.recording]
        reads += [self.frames, self.thumbnail, self.sets, self.set, self.outputs, self.trace]
        reads += [self.contents, self.checked, self.summary, self.status, self.progress]
        return [
            *(Route(f"/{read.__name__}", self._reading(read)) for read in reads),
            self._writing("/decide", deciding.Request, self._decisions.make),
            self._writing("/undo", _Undo, lambda undo: self._decisions.undo(undo.token)),
            self._writing("/save", saving_sets.NewSet, self._save),
            self._writing("/build", dict, lambda _: self.builds.start()),
            self._writing("/stop", dict, lambda _: self.builds.stop()),
        ]

    def _reading(self, read: Callable[[Request, _Query], object]) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            given = dict(request.query_params)
            return self._answer(lambda: read(request, msgspec.convert(given, _Query, strict=False)))

        return endpoint

    def _writing(self, path: str, kind: type[T], write: Callable[[T], object]) -> Route:
        async def endpoint(request: Request) -> Response:
            body = await request.body()
            return await run_in_threadpool(
                self._answer, lambda: write(msgspec.json.decode(body, type=kind))
            )

        return Route(path, endpoint, methods=["POST"])

    def _answer(self, ask: Callable[[], object]) -> Response:
        try:
            return answer if isinstance(answer := ask(), Response) else _json(answer)
        except msgspec.MsgspecError as cause:
            return _json({"error": f"The address or the request is not valid: {cause}."}, 400)
        except RoboAssetsError as cause:
            return _json({"error": printable(str(cause))}, 404 if type(cause) is NotFound else 400)
        except OSError as cause:
            note = f"{failure_note(self._home, cause)} Check its permissions and its disk."
            return _json({"error": note}, 500)


def _json(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def _filter(request: Request) -> browsing.Filter:
    given = request.query_params
    chosen = {name: given.getlist(name) for name in browsing.FACETS}
    if any("\0" in value for _, value in given.multi_items()):
        raise UsageError("The address holds a NUL character. Clear the filter.")
    return browsing.Filter(chosen, given.get("where", "").strip(), given.get("sort", "worst"))


def _file(path: Path) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        return FileResponse(path)

    return endpoint


def create_app(home: Home, *, host: str, read_only: bool) -> Starlette:
    api = _Api(home, read_only=read_only)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        api.builds.stop()

    routes = [
        *(Route(view, _file(_PAGE / "index.html")) for view in VIEWS),
        Mount("/api", routes=api.routes()),
        Mount("/page", StaticFiles(directory=_PAGE)),
    ]
    guard = Middleware(Guard, host=host, read_only=read_only)
    return Starlette(routes=routes, middleware=[guard], lifespan=lifespan)
