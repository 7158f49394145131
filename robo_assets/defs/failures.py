"""Turns our errors into Dagster's, which the UI shows by their message."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from robo_assets.core.errors import RoboAssetsError


class PartitionsFailed(dg.Failure):
    """The run went through, and some of its partitions could not be built."""


@contextmanager
def as_failure() -> Iterator[None]:
    try:
        yield
    except RoboAssetsError as cause:
        raise dg.Failure(str(cause), allow_retries=False) from None
