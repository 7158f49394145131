"""The columns of the robot's log that are neither its clock nor its action."""

from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.episode import left_out
from robo_assets.episode.record import EXTRA
from robo_assets.episode.stream import Locator, Stream
from robo_assets.labs.yor.clocks import open_log
from robo_assets.readers.csv import CsvColumn, typed_columns


def further_columns(log: Path) -> tuple[list[Stream], dict[str, str]]:
    """Also gives those that are left out, each with its reason."""
    with open_log(log, []) as table:
        known, names = table.columns[:2], list(filter(None, map(str.strip, table.other_columns)))
    try:
        columns = typed_columns(str(log), known, names) if names else {}
    except BadInput:  # as for two of one name
        return [], dict.fromkeys(names, left_out.UNFIT_TYPE)
    streams, reasons = [], {}
    for name, values in columns.items():
        is_text = values.dtype == object
        if is_text and left_out.holds_private_path(set(values)):
            reasons[name] = left_out.PRIVATE_PATH
            continue
        stream = Stream(
            name=EXTRA + name.replace("/", "."),
            data=Locator.of(log, CsvColumn(name, known)),
            kind="text" if is_text else "vector",
            recorded_as=[name],
            dtype="string" if is_text else values.dtype.name,
            shape=(1,),
        )
        streams.append(stream)
    return streams, reasons
