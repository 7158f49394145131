"""A sensor's look at the home runs in a thread, so that it can outlast the tick that began it.

Dagster ends a tick after a minute. One large partition, a bucket's listing or a store that does not
answer can each take longer, and none of them can be cut into parts.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

import dagster as dg

WAIT_SECONDS = 20.0

# A look begins by dropping the process's listings of buckets, which another may still be using.
_TURN = threading.Lock()


class Looks:
    """One sensor's, of which one is under way at a time."""

    def __init__(self) -> None:
        self._pending: Future[dg.SensorResult] | None = None

    def result(self, look: Callable[[], dg.SensorResult]) -> dg.SensorResult:
        """What the look under way gives or raises, once it has ended. If there is none, `look` is.

        A late result does no harm, as a run judges each of its partitions again.
        """
        if self._pending is None:
            self._pending = Future()
            # A daemon, so that the UI can stop. All that a look writes is written atomically.
            threading.Thread(target=_run, args=(look, self._pending), daemon=True).start()
            wait([self._pending], WAIT_SECONDS)
        if not self._pending.done():
            return dg.SensorResult(skip_reason="Still looking. A later tick has the result.")
        ended, self._pending = self._pending, None
        return ended.result()


def _run(look: Callable[[], dg.SensorResult], outcome: Future[dg.SensorResult]) -> None:
    try:
        with _TURN:
            outcome.set_result(look())
    except BaseException as raised:
        outcome.set_exception(raised)
