"""What can be wrong with a file of any format: absent, empty, or a stand-in for its content."""

from collections.abc import Iterator
from contextlib import contextmanager

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import AnyPath
from robo_assets.storage import file_status, open_file
from robo_assets.storage.listing import unreadable

_HEAD_BYTES = 4096
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


@contextmanager
def reading(path: AnyPath) -> Iterator[None]:
    """Names the file in a read error. Only an absent file is the data's fault."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as cause:
        raise BadInput.of(unreadable(path, cause)) from cause
    except OSError as cause:
        raise TransientError.of(unreadable(path, cause)) from cause


def check_file(path: AnyPath, *, allow_empty: bool = False) -> bytes:
    """Raises BadInput unless `path` is a file with content of its own; returns its first 4 KiB."""
    with reading(path):
        if not file_status(path).is_regular:  # opening a pipe would wait for ever
            raise BadInput(
                "not_a_file", path, "This is a folder, a pipe or a device.", "Put the file here."
            )
        with open_file(path) as file:
            head = file.read(_HEAD_BYTES)
    if not head and not allow_empty:
        raise BadInput("file_empty", path, "The file is empty.", "Copy it again.")
    if head.startswith(_LFS_POINTER):
        raise BadInput(
            "lfs_pointer",
            path,
            "This is a Git LFS pointer, not the file that it stands for.",
            "Run `git lfs pull` in its repository.",
        )
    return head
