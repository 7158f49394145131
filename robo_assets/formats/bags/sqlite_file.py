"""A ROS 2 bag's file in sqlite3."""

import sqlite3
from collections.abc import Container, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from os import fsencode
from urllib.parse import quote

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
        page_bytes, pages = int.from_bytes(self.head[16:18]), int.from_bytes(self.head[28:32])
        return self.size >= pages * (_LARGEST_PAGE if page_bytes == 1 else page_bytes)

    def last_log_ns(self) -> int | None:
        with suppress(sqlite3.Error), self._opened() as database:
            last: int | None = database.execute("SELECT max(timestamp) FROM messages").fetchone()[0]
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
                for number, *message in database.execute(f"{query} ORDER BY id", (address,)):
                    yield Message(self.connections[number], *message)
        except (sqlite3.Error, KeyError, IndexError, ValueError) as cause:
            if self.is_closed or not self.connections:
                raise self.damaged(f"It is damaged, or no ROS 2 bag ({cause}).") from cause

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """As immutable, so that sqlite never writes to the file, nor a journal beside it."""
        with local_path(self.path) as path:
            uri = f"file:{quote(fsencode(path))}?immutable=1"
            with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
                # Only so does it open a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                yield database

    def _read_topics(self, database: sqlite3.Connection) -> None:
        """Older recorders store no definitions, no QoS and no distribution."""

        def rows(table: str) -> list[dict[str, str]]:
            cursor = database.execute(f"SELECT * FROM {table}")
            names = [name for name, *_ in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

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
