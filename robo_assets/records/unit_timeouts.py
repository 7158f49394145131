"""How long a unit may take, and the record that one leaves if it takes longer."""

from msgspec.structs import replace

from robo_assets.core.findings import AnyPath, Finding, error
from robo_assets.core.manifest import UnitRecord, packed
from robo_assets.core.plan import Unit

_RULE = "decoder_timeout"
_BYTES_PER_TIMEOUT = 100_000_000


def time_limit_seconds(unit: Unit, timeout_seconds: float) -> float:
    """The config's timeout, and as much again for each 100 MB that the unit reads or writes."""
    size = sum(file.stamp.size for file in unit.reads) + unit.output_bytes
    return timeout_seconds * (1 + size / _BYTES_PER_TIMEOUT)


def timeout_finding(path: AnyPath, limit_seconds: float, timeout_seconds: float) -> Finding:
    return error(
        "decoder_timeout",
        path,
        f"Reading it was stopped twice, each time after {round(limit_seconds, 1):,g} s.",
        "Copy or encode it again. If it is only slow, raise `decoder_timeout_seconds` in "
        f"robo_assets.toml above {timeout_seconds:g} and build again. A folder of `convert` or "
        "`export` reads that file in its .robo-assets/.",
    )


def with_timeout(record: UnitRecord, timeout_seconds: float) -> UnitRecord:
    """A unit that timed out keeps the setting as its data, since no key holds it."""
    return replace(record, packed_data=packed(timeout_seconds)) if _timed_out(record) else record


def has_more_time(record: UnitRecord, timeout_seconds: float) -> bool:
    """Whether it timed out under a lower setting, and so is to be tried again."""
    return _timed_out(record) and record.data < timeout_seconds


def timed_out_under(record: UnitRecord) -> float | None:
    """The setting that it ran under, if it timed out."""
    return record.data if _timed_out(record) else None


def _timed_out(record: UnitRecord) -> bool:
    return record.rejected is not None and record.rejected.rule == _RULE
