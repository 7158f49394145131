"""How a bucket or the Hub fails, in our own words.

A client's own message is never passed on, as it may hold a key or a signed URL. No such failure is
an OSError, which callers would take for a file that is absent or at fault.
"""

import errno
import os
import random
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

from robo_assets.core.errors import RoboAssetsError, TransientError, UsageError
from robo_assets.core.uris import scheme_of

T = TypeVar("T")

RETRY_VARIABLE = "ROBO_ASSETS_RETRY_SECONDS"
REFUSED = "access_refused"

_LOG_IN = {
    "s3": "Check the keys with `aws s3 ls`, and that they may list and read it.",
    "gs": "Run `gcloud auth application-default login`, as an account that may list and read it.",
    "hf": "Check its name. If it is private or gated, run `hf auth login`, or set HF_TOKEN.",
}
_WAIT = f"Check the network and try again. {RETRY_VARIABLE} sets how long a request is retried."


def number_from_environment(variable: str, default: float) -> float:
    text = os.environ.get(variable) or default
    try:
        if 0 < (number := float(text)) < 1e9:
            return number
    except ValueError:
        pass
    raise UsageError(f"${variable} is {text!r}. Set it to a number above 0, such as {default:g}.")


def retry_seconds() -> float:
    return number_from_environment(RETRY_VARIABLE, 120)


def silence_seconds() -> float:
    """How long a request may go unanswered before it is made again."""
    return min(30, retry_seconds() / 3)


def retried(path: str, request: Callable[[], T], status_of: Callable[[Exception], int | None]) -> T:
    """`status_of` gives a failure's HTTP status, or None where no whole answer came.

    What is absent raises FileNotFoundError.
    """
    patience = retry_seconds()
    began, pause = time.monotonic(), 0.1
    while True:
        try:
            return request()
        except RoboAssetsError:
            raise
        except Exception as cause:  # the clients pass on those of several HTTP libraries
            status = status_of(cause)
        if status == 404:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        limit = patience * (3 if status == 429 else 1)  # the Hub's quotas last for five minutes
        if not _is_worth_retrying(status) or time.monotonic() - began > limit:
            raise failed_request(path, status)
        time.sleep(pause * random.uniform(0.5, 1))  # so that many workers do not return together
        pause = min(2 * pause, patience / 8)


def _is_worth_retrying(status: int | None) -> bool:
    return status is None or status >= 500 or status in (408, 429)


def failed_request(path: str, status: int | None) -> TransientError:
    """For a request that has been retried, if that was worth it."""
    if status in (401, 403):
        return refused(path, f"The store refuses access ({_named(status)}).")
    if status in (412, 416):  # another ETag, or a shorter file
        return replaced(path)
    if status is None:
        return unreachable(path, "The store does not answer, or breaks its answers off.", _WAIT)
    if _is_worth_retrying(status):
        return unreachable(path, f"The store is busy or down ({_named(status)}).", _WAIT)
    remedy = "Check its name, the endpoint and the credentials."
    return unreachable(path, f"The store turns the request down ({_named(status)}).", remedy)


def refused(path: str, cause: str) -> TransientError:
    return TransientError(REFUSED, path, cause, _LOG_IN[scheme_of(path)])


def unreachable(path: str, cause: str, remedy: str) -> TransientError:
    return TransientError("store_unreachable", path, cause, remedy)


def replaced(path: str) -> TransientError:
    cause = "It was replaced or deleted while it was being read."
    return TransientError("input_changed", path, cause, "Build again once it is quiet.")


def _named(status: int) -> str:
    phrases = {known.value: known.phrase for known in HTTPStatus}
    return f"HTTP {status} {phrases.get(status, '')}".rstrip()
