"""A whole new storage. Like a bucket, it has objects with tags, and no folders or links."""

import errno
import os
from contextlib import contextmanager
from io import BytesIO
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from xxhash import xxh64_hexdigest

from robo_assets.core.inputs import Stamp
from robo_assets.storage.base import FileStatus, Storage


class ToyEntry(NamedTuple):
    name: str
    is_prefix: bool

    def is_dir(self):
        return self.is_prefix

    def is_file(self):
        return not self.is_prefix


class ToyStorage(Storage):
    def __init__(self):
        self.objects = {}  # their bytes, by URI

    def upload(self, folder, prefix):
        for path in folder.rglob("*"):
            if path.is_file():
                self.objects[f"{prefix}/{path.relative_to(folder)}"] = path.read_bytes()

    def status(self, uri):
        content = self._content(uri)
        return FileStatus(Stamp(len(content), 0, 0), (xxh64_hexdigest(content),), True)

    def entries(self, uri):
        below = (key.removeprefix(f"{uri}/") for key in self.objects if key.startswith(f"{uri}/"))
        return list({ToyEntry(key.partition("/")[0], "/" in key) for key in below})

    def open(self, uri):
        return BytesIO(self._content(uri))

    @contextmanager
    def local_path(self, uri):
        with NamedTemporaryFile(prefix="toy-copy-", buffering=0) as copy:
            copy.write(self._content(uri))
            yield copy.name

    def is_link(self, uri):
        return False

    def resolve(self, uri):
        return uri

    def _content(self, uri):
        if uri not in self.objects:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), uri)
        return self.objects[uri]
