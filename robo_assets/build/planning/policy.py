"""What a build may and must do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Policy:
    automatic: bool = False  # a sensor's: wait for copies, hold back, and retry only with reason
    always: bool = False  # record a materialization even of a fresh partition
    force: bool = False  # reuse nothing
    strict: bool = False  # publish nothing that has a warning
    replace: bool = False  # files that we did not write may go
    prune: bool = False  # outputs whose inputs are gone may go
    overrides: Mapping[str, Any] = field(default_factory=dict)  # settings from the Launchpad
    # Forget the last build's overrides, which otherwise hold until the config's settings change.
    reset_overrides: bool = False
    read_unbuilt: bool = True  # no hash changes the state of what was never tried
    read_limit_bytes: int | None = None  # call a partition stale rather than hash more than this
