"""The program's standard output."""

import io
import os
import sys
from typing import Any


class _NamedOutput(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as cause:
            # What is left in the buffer would fail once more at exit, with a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            cause.filename = "standard output"
            raise


def open_standard_output() -> io.TextIOWrapper:
    """It names itself when a write fails, and spells out the letters that its encoding lacks."""
    output = _NamedOutput(sys.stdout.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(output),
        sys.stdout.encoding,
        errors="backslashreplace",
        line_buffering=output.isatty() or bool(os.environ.get("PYTHONUNBUFFERED")),
    )
