"""Runs an original script in this process, since a new one would take seconds to load torch."""

import multiprocessing
import runpy
import sys
import warnings
from multiprocessing.pool import ThreadPool

import pytest


def run_script(path, *arguments):
    """As `python -B path arguments`, but with threads in the place of a pool of processes."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.setattr(sys, "argv", [str(word) for word in (path, *arguments)])
        patch.setattr(sys, "path", [str(path.parent), *sys.path])
        patch.setattr(sys, "dont_write_bytecode", True)
        patch.setattr(multiprocessing.get_context("spawn"), "Pool", ThreadPool)
        # The scripts read pictures with torchvision, and are not ours to change.
        warnings.filterwarnings("ignore", "The image decoding .* TorchVision", DeprecationWarning)
        runpy.run_path(str(path), run_name="__main__")
