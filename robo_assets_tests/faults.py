"""Makes the file system fail at a chosen step, and puts a home back as it was."""

import ctypes
import errno
import gc
import os
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest

from robo_assets_tests.lab import tree

_DIED, _SKIPPED = 70, 71
_CLONE_NEWNS, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000


class Faults:
    """Counts each write, link, rename, removal and sync, and calls `fail` at step `at`."""

    def __init__(self, at, fail, *, syncs=True):
        self.steps = []
        self._at, self._fail, self._syncs = at, fail, syncs

    @property
    def fired(self):
        return len(self.steps) > self._at

    def _step(self, name, path, tear=lambda: None):
        self.steps.append(f"{name} {path}")
        if len(self.steps) == self._at + 1:
            tear()
            self._fail()

    @contextmanager
    def injected(self):
        def counted(name, changes_something=lambda *given, **options: True):
            real = getattr(os, name)

            def call(*given, **options):
                if changes_something(*given, **options):
                    self._step(name, given[0])
                return real(*given, **options)

            return call

        def exists(path, dir_fd=None):
            return dir_fd is not None or os.path.lexists(path)

        def write_bytes(path, content, real=Path.write_bytes):
            self._step("write", path, lambda: real(path, content[: len(content) // 2]))
            return real(path, content)

        def copyfile(source, target, real=shutil.copyfile):
            self._step("copy", target, lambda: Path(target).touch())
            return real(source, target)

        with pytest.MonkeyPatch.context() as patch:
            for name in ("link", "replace", "utime", "pwrite"):
                patch.setattr(os, name, counted(name))
            for name in ("unlink", "rmdir"):
                patch.setattr(os, name, counted(name, exists))
            patch.setattr(os, "mkdir", counted("mkdir", lambda path, *_: not exists(path)))
            patch.setattr(os, "fsync", lambda file: self._syncs and self._step("sync", file))
            patch.setattr(Path, "write_bytes", write_bytes)
            patch.setattr(shutil, "copyfile", copyfile)
            yield self


def refuse(*_, code=errno.EIO, **__):
    raise OSError(code, os.strerror(code))


def error_at(step, action):
    """Runs `action` with an I/O error at that step. False if it has fewer steps."""
    with Faults(step, refuse).injected() as faults:
        action()
    return faults.fired


def death_at(step, action):
    """As `error_at`, in a process that ends there with no `except` or `finally`.

    Syncs are not counted: dying at one leaves what dying at the next step leaves.
    """

    def doomed():
        with Faults(step, lambda: os._exit(_DIED), syncs=False).injected():
            action()

    return _forked(doomed) == _DIED


def _forked(action):
    with tempfile.TemporaryFile("w+") as told:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            gc.disable()  # a collection would copy every page
            try:
                action()
            except BaseException:
                traceback.print_exc(file=told)
                told.flush()
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        told.seek(0)
        assert not (trace := told.read()), trace
    assert status in (0, _DIED, _SKIPPED)
    return status


def with_own_mounts(action):
    """Runs `action(mount)` in a process whose mounts nobody else sees."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's mount namespaces")
    libc = ctypes.CDLL(None)

    def call(source, target, kind, flags, options):
        if libc.mount(source, os.fsencode(target), kind, ctypes.c_ulong(flags), options):
            os._exit(_SKIPPED)

    def mount(folder, size=None):
        """A new disk of that size, or else the folder bound onto itself."""
        folder.mkdir(parents=True, exist_ok=True)
        if size:
            call(b"none", folder, b"tmpfs", 0, f"size={size}".encode())
        else:
            call(os.fsencode(folder), folder, None, _MS_BIND, None)

    def isolated():
        if libc.unshare(_CLONE_NEWNS):
            os._exit(_SKIPPED)
        call(b"none", "/", None, _MS_REC | _MS_PRIVATE, None)
        action(mount)

    if _forked(isolated) == _SKIPPED:
        pytest.skip("needs root, with the right to mount")


class Saved:
    """What some folders hold now, with each file's mtime."""

    def __init__(self, *folders):
        self._folders = folders
        self._entries = dict(self._look())
        self._contents = {
            path: Path(path).read_bytes() for path, stamp in self._entries.items() if stamp
        }

    def _look(self):
        for top in self._folders:
            for folder, folders, files in os.walk(top):
                yield from ((os.path.join(folder, name), None) for name in folders)
                for path in (os.path.join(folder, name) for name in files):
                    status = os.stat(path)
                    yield path, (status.st_size, status.st_mtime_ns, status.st_ino)

    def restore(self):
        now = dict(self._look())
        for path, stamp in reversed(now.items()):
            if self._entries.get(path, "absent") != stamp:
                (os.unlink if stamp else os.rmdir)(path)
        for path, stamp in self._entries.items():
            if stamp is None and path not in now:
                os.mkdir(path)
            elif stamp and now.get(path) != stamp:
                Path(path).write_bytes(self._contents[path])
                os.utime(path, ns=(stamp[1], stamp[1]))
                self._entries[path] = (*stamp[:2], os.stat(path).st_ino)


ZARR_METADATA = {".zarray", ".zattrs", ".zgroup"}


def litter(lab, *others):
    """Whatever a finished build should not leave: hidden files, staging, empty output folders."""
    found = [*lab.home.records.glob("staging/*"), *lab.home.records.glob("journal/*")]
    found += lab.home.records.rglob("*.draft")
    for folder in (lab.out, *others):
        for path in folder.rglob("*"):
            is_hidden = path.name.startswith(".") and path.name not in ZARR_METADATA
            if is_hidden or (path.is_dir() and not os.listdir(path)):
                found.append(path)
    return found


def assert_as_from_scratch(lab):
    """No litter, and the bytes of an undisturbed local build, which then takes their place."""
    built = tree(lab.out)
    assert built and not litter(lab)
    for folder in (*lab.out.iterdir(), lab.home.records):
        shutil.rmtree(folder)
    lab.build()
    assert built == tree(lab.out)


def until(condition, seconds=180, pause=0.02):
    """The limit is generous: it only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value
