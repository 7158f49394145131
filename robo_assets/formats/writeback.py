"""Lets the disk work while the CPU does, so that the sync before a commit finds little left."""

import ctypes

_START_WRITING = 2  # SYNC_FILE_RANGE_WRITE
_sync_file_range = getattr(ctypes.CDLL(None), "sync_file_range", None)  # only on Linux


def start_writeback(descriptor: int, start: int, length: int) -> None:
    """Only a hint: it waits for nothing, and the later sync reports any error."""
    if _sync_file_range:
        _sync_file_range(descriptor, ctypes.c_int64(start), ctypes.c_int64(length), _START_WRITING)
