"""Turns functions into the routes below /api/, each of which answers in a thread of its own."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.names import printable
from robo_assets.review.footage import NotFound
from robo_assets.review.opening import failure_note

T = TypeVar("T")
Count = Annotated[int, Meta(ge=0, le=1 << 40)]


def reading(home: Home, read: Callable[[Request, T], object], query: type[T]) -> Route:
    """At the function's name. It gets the address's parameters as a `query`."""

    def endpoint(request: Request) -> Response:
        given = dict(request.query_params)
        return _answer(home, lambda: read(request, msgspec.convert(given, query, strict=False)))

    return Route(f"/{read.__name__}", endpoint)


def writing(home: Home, path: str, body: type[T], write: Callable[[T], object]) -> Route:
    async def endpoint(request: Request) -> Response:
        content = await request.body()
        return await run_in_threadpool(
            _answer, home, lambda: write(msgspec.json.decode(content, type=body))
        )

    return Route(path, endpoint, methods=["POST"])


def _answer(home: Home, ask: Callable[[], object]) -> Response:
    try:
        return answer if isinstance(answer := ask(), Response) else _json(answer)
    except msgspec.MsgspecError as cause:
        return _json({"error": f"The address or the request is not valid: {cause}."}, 400)
    except RoboAssetsError as cause:
        return _json({"error": printable(str(cause))}, 404 if type(cause) is NotFound else 400)
    except OSError as cause:
        note = f"{failure_note(home, cause)} Check its permissions and its disk."
        return _json({"error": note}, 500)


def _json(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
