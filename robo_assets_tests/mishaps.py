"""Calls for workers to run. They import this module, so it stays light."""

import os
import resource
import signal
import sys
import time
from pathlib import Path


def segfault():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.raise_signal(signal.SIGSEGV)


def be_killed():
    os.kill(os.getpid(), signal.SIGKILL)


def kill_dask_worker():
    """On a cluster, the process that runs a call is given the id of the test's `dask worker`."""
    os.kill(int(sys.argv[2]), signal.SIGKILL)
    time.sleep(60)


def after(call, mishap):
    """Does all of the call's writing, and then meets the mishap."""
    value = call()
    mishap()
    return value


def hold(gate):
    """Says that it has begun, and goes on once `gate` holds a file named "open"."""
    Path(gate, f"held-{os.getppid()}-{os.getpid()}").touch()
    while not Path(gate, "open").exists():
        time.sleep(0.02)
