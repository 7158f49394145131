"""Signs of life that builds from the command line give to sensors and to one another."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from robo_assets.core.home import Home
from robo_assets.records.locks import is_held, lock

_ALIVE = "alive-"


@contextmanager
def present(home: Home, assets: Iterable[str]) -> Iterator[str]:
    """Keeps sensors off these assets. Gives a token that `is_alive` until the block ends."""
    token = uuid.uuid4().hex
    with ExitStack() as held:
        for asset in assets:
            held.enter_context(lock(home, f"command-{asset}", shared=True))
        held.enter_context(lock(home, _ALIVE + token))
        held.callback((home.records / "locks" / (_ALIVE + token)).unlink, missing_ok=True)
        yield token


def command_is_building(home: Home, asset: str) -> bool:
    return is_held(home, f"command-{asset}")


def living_tokens(home: Home) -> set[str]:
    """Also clears the lock files of builds that were killed."""
    living = set()
    for path in (home.records / "locks").glob(f"{_ALIVE}*"):
        if is_held(home, path.name):
            living.add(path.name.removeprefix(_ALIVE))
        else:
            path.unlink(missing_ok=True)
    return living
