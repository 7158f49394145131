"""What runs inside a Dask worker.

It hands each call to a local worker process. A decoder's crash or hang then spares the Dask
worker, and has the same outcome as in a local build.
"""

import os
import pickle
import threading
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from robo_assets.build.engine.local import LocalEngine
from robo_assets.core.digest import digest
from robo_assets.storage.file_hash import hash_file

_PACKAGE = Path(__file__).parents[2]
# Another release of one of these may write other bytes.
_LIBRARIES = ("av", "h5py", "imagecodecs", "numpy", "opencv-python-headless", "pyarrow")
_starting = threading.Lock()


@cache
def versions() -> dict[str, str]:
    """Includes a hash of the code, as two checkouts can differ under one version number."""
    code = digest([hash_file(path) for path in sorted(_PACKAGE.rglob("[!.]*.py"))])
    package = {"robo-assets": f"{_installed('robo-assets')} (code {code[:8]})"}
    return package | {name: _installed(name) for name in _LIBRARIES}


def _installed(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "none"


def obstacle(worker: Any, probe_folder: str, raw_entry: str) -> str | None:
    """What keeps this worker from the build's files. `probe_folder` is new, and in its staging."""
    try:
        Path(probe_folder, str(os.getpid())).touch()
    except OSError as cause:
        return f"{Path(probe_folder).parent} ({cause.strerror})"
    try:
        os.lstat(raw_entry)
    except OSError as cause:
        return f"{raw_entry} ({cause.strerror})"
    return None


def carry_out(
    worker: Any, call: bytes, memory_bytes: int, limit_seconds: float, umask: int
) -> bytes:
    """The pickled value and exception of a pickled call."""
    with _starting:
        engine = _engine(worker.state.nthreads, worker.memory_manager.memory_limit)
    future = engine.submit(
        partial(_called, call, umask), memory_bytes=memory_bytes, limit_seconds=limit_seconds
    )
    raised = future.exception()
    return pickle.dumps((None if raised else future.result(), raised))


@cache
def _engine(threads: int, memory_limit_bytes: int | None) -> LocalEngine:
    return LocalEngine(threads, memory_limit_bytes)


def _called(call: bytes, umask: int) -> Any:
    os.umask(umask)
    return pickle.loads(call)()
