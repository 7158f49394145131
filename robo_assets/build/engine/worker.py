"""The loop of one local worker process."""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any


def _end_with(parent: int) -> None:
    """A build that was killed must not leave workers behind."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def sendable(raised: Exception) -> Exception:
    trace = "".join(traceback.format_exception(raised))
    raised.__cause__ = raised.__context__ = None  # with tblib loaded, they would be pickled too
    try:
        pickle.loads(pickle.dumps(raised))
    except Exception:
        raised = RuntimeError(repr(raised))
    raised.add_note(f"In the worker:\n{trace}")
    return raised


def _serve(pipe: "Connection[Any, Any]") -> None:
    while True:
        message = pipe.recv_bytes()
        try:
            answer = pickle.dumps((pickle.loads(message)(), None))
        except Exception as raised:
            answer = pickle.dumps((None, sendable(raised)))
        pipe.send_bytes(answer)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Slurm signals every process; the build decides
    threading.Thread(target=_end_with, args=(int(sys.argv[2]),), daemon=True).start()
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)
