"""What a build may and must do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Policy:
    automatic: bool = False  # a sensor's: wait for copies, hold back, and retry only with reason
    always: bool = False  # record a materialization even of a fresh partition
    force: bool = False  # reuse nothing
    strict: bool = False  # publish nothing that has a warning
    replace: bool = False  # files that we did not write may go
    prune: bool = False  # outputs whose inputs are gone may go
    # Settings laid over the config's. None keeps those of the last build until the config changes.
    overrides: Mapping[str, Any] | None = None
    read_limit_bytes: int | None = None  # call a partition stale rather than hash more than this
