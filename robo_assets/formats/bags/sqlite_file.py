"""A ROS 2 bag's file in sqlite3."""

from collections.abc import Container, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, cached_property
from os import fsencode
from typing import Any
from urllib.parse import quote

import apsw

from robo_assets.formats.bags.bag_file import BagFile, Connection, Message, is_transient_local
from robo_assets.storage import file_status, local_path

_MAGIC = b"SQLite format 3\x00"
_LARGEST_PAGE = 65536  # which the header gives as 1


class SqliteFile(BagFile):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        if not self.head.startswith(_MAGIC):
            raise self.of_another_kind("a sqlite3 database")

    @cached_property
    def is_closed(self) -> bool:
        """Its recorder leaves no mark of that, but a crash leaves a journal beside it."""
        for journal in (f"{self.path}-wal", f"{self.path}-journal"):
            with suppress(OSError):
                if file_status(journal).stamp.size:
                    return False
        return self.size >= int.from_bytes(self.head[28:32]) * _page_bytes(self.head)

    def last_log_ns(self) -> int | None:
        with suppress(apsw.Error), self._opened() as database:
            last: int | None = database.execute("SELECT max(timestamp) FROM messages").get
            return last
        return None

    def messages(
        self, topics: Container[str] | None = None, address: int = 0
    ) -> Generator[Message, None, None]:
        try:
            with self._opened() as database:
                if not self.connections:
                    self._read_topics(database)
                query = "SELECT topic_id, timestamp, data, id FROM messages WHERE id >= ?"
                if topics is not None:
                    own = (n for n, one in self.connections.items() if one.topic in topics)
                    query += f" AND +topic_id IN ({', '.join(map(str, own))})"
                rows: Iterable[Any] = database.execute(f"{query} ORDER BY id", (address,))
                for number, *message in rows:
                    yield Message(self.connections[number], *message)
        except (apsw.Error, KeyError, IndexError, ValueError) as cause:
            if self.is_closed or not self.connections:
                raise self.damaged(f"It is damaged, or no ROS 2 bag ({cause}).") from cause

    @contextmanager
    def _opened(self) -> Iterator[apsw.Connection]:
        """As immutable, so that sqlite never writes to the file, nor a journal beside it."""
        with local_path(self.path) as path:
            uri = f"file:{quote(fsencode(path))}?immutable=1"
            flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
            vfs = None if self.is_closed else _whole_pages().name
            with closing(apsw.Connection(uri, flags, vfs)) as database:
                # Only so does it open a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                yield database

    def _read_topics(self, database: apsw.Connection) -> None:
        """Older recorders store no definitions, no QoS and no distribution."""

        def rows(table: str) -> list[dict[str, Any]]:
            names = [name for _, name, *_ in database.execute(f"PRAGMA table_info({table})")]
            found = database.execute(f"SELECT * FROM {table}")
            return [dict(zip(names, row, strict=True)) for row in found]

        tables = {row["name"] for row in rows("sqlite_master")}
        for row in rows("schema") if "schema" in tables else ():
            self.ros_distro = row["ros_distro"]
        definitions = {
            row["topic_type"]: (row["encoded_message_definition"].encode(), row["encoding"])
            for row in (rows("message_definitions") if "message_definitions" in tables else ())
        }
        self.connections = {
            int(row["id"]): Connection(
                row["name"],
                row["type"],
                row["serialization_format"],
                *definitions.get(row["type"], (b"", "")),
                is_latched=is_transient_local(row.get("offered_qos_profiles", "")),
            )
            for row in rows("topics")
        }


def _page_bytes(head: bytes) -> int:
    stated = int.from_bytes(head[16:18])
    return stated if stated > 1 else _LARGEST_PAGE


class _WholePagesFile(apsw.VFSFile):
    def xFileSize(self) -> int:
        size = super().xFileSize()
        return size - size % _page_bytes(self.xRead(18, 0))


class _WholePages(apsw.VFS):
    """Hides the last page of a file that was cut off, whose rest sqlite would fill with zeros."""

    name = "robo-assets-whole-pages"

    def xOpen(self, name: Any, flags: list[int]) -> apsw.VFSFile:
        return _WholePagesFile("", name, flags)


@cache
def _whole_pages() -> _WholePages:
    return _WholePages(_WholePages.name, "")
