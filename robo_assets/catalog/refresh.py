"""Keeps catalog.duckdb level with the records: copy it, load what is new, swap it in whole."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from robo_assets.catalog.record_keys import SCHEMA_FILES, Records, list_records
from robo_assets.checks.registry import measures
from robo_assets.core.digest import digest
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.findings import AnyPath
from robo_assets.core.home import Home
from robo_assets.records import atomic_io, journal
from robo_assets.records.locks import lock
from robo_assets.storage.regular_files import read_regular

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_DEFINITION = (
    *SCHEMA_FILES,
    "comments.toml",
    "database.py",
    "loading.py",
    "decision_rows.py",
    "../table/columns.py",
    "../records/version_1.py",
    "../episode/robots.py",
    "../core/old_names.py",
)


def open_catalog(home: Home | AnyPath | None = None) -> "DuckDBPyConnection":
    """A read-only connection to the catalog as it is now. Open another to see later builds.

    `home` defaults to $ROBO_ASSETS_HOME, else ./data. It may be a snapshot's folder. Write access
    is not needed.
    """
    from robo_assets.catalog import database

    home = home if isinstance(home, Home) else Home.find_to_read(home)
    if not home.is_snapshot:
        with suppress(OSError):
            refresh(home)
            return database.attach(home.catalog_file)
    # The home is read-only or full, or a read-write shell has locked the file.
    try:
        with _private_draft(home, list_records(home)) as private:
            return database.attach(private)  # its open descriptor outlives the folder
    except OSError as cause:
        raise RoboAssetsError(
            f"{home.catalog_file} cannot be brought up to date, nor can a copy of it ({cause}). "
            "Check the permissions in the home, and the free space there and in $TMPDIR."
        ) from None


def refresh(home: Home) -> None:
    """Costs a listing of the records when nothing changed. Raises OSError if it cannot write."""
    journal.recover(home)
    if _is_up_to_date(home, list_records(home)):
        return
    with lock(home, "catalog"):
        # Listed under the lock, so that a slow process cannot put back an older state.
        records = list_records(home)
        if _is_up_to_date(home, records):
            return
        draft = home.records / "catalog.draft"
        try:
            _discard(draft)
            if "?" in str(draft):  # DuckDB would look for its log as if this were a URL
                with _private_draft(home, records) as private:
                    shutil.copyfile(private, draft)
            else:
                _draft(home, records, draft)
            # A read-write shell would leave a log, which DuckDB applies to the next file.
            draft.chmod(stat.S_IMODE(draft.stat().st_mode) & ~0o222)
            atomic_io.sync(draft)
            _log_of(home.catalog_file).unlink(missing_ok=True)
            atomic_io.move(draft, home.catalog_file)
        finally:
            _discard(draft)
        stamp = f"{_identity(home.catalog_file)} {digest(records.keys)}"
        atomic_io.write_atomically(_stamp_file(home), stamp.encode(), durable=False)


def refresh_or_warn(home: Home, warn: Callable[[str], object]) -> None:
    try:
        refresh(home)
    except (OSError, RoboAssetsError) as cause:
        warn(f"{home.catalog_file} was not refreshed ({cause}). The next query tries again.")


@contextmanager
def _private_draft(home: Home, records: Records) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="robo-assets-") as folder:
        draft = Path(folder) / "catalog.duckdb"
        _draft(home, records, draft)
        yield draft


def _draft(home: Home, records: Records, draft: Path) -> None:
    from robo_assets.catalog import database

    if _recorded_state(home) is not None:
        shutil.copyfile(home.catalog_file, draft)
        with suppress(database.Unusable):
            return database.update(draft, records)
        _discard(draft)
    return database.update(draft, records)


def _is_up_to_date(home: Home, records: Records) -> bool:
    return _recorded_state(home) == digest(records.keys) and not _log_of(home.catalog_file).exists()


def _recorded_state(home: Home) -> str | None:
    """The digest of the records in the published file, if this version wrote that very file."""
    with suppress(OSError):
        identity, _, state = read_regular(_stamp_file(home)).decode(errors="replace").partition(" ")
        if identity == _identity(home.catalog_file):
            return state
    return None


def _identity(catalog_file: Path) -> str:
    status = os.stat(catalog_file)
    definition = [(Path(__file__).parent / name).read_bytes() for name in _DEFINITION]
    return digest(definition, measures(), status.st_size, status.st_mtime_ns)


def _stamp_file(home: Home) -> Path:
    return home.records / "catalog.stamp"


def _log_of(database_file: Path) -> Path:
    return database_file.with_name(f"{database_file.name}.wal")


def _discard(draft: Path) -> None:
    for path in draft.parent.glob(f"{draft.name}*"):  # with its logs and its spilled data
        if path.is_dir():
            atomic_io.remove_tree(path)
        else:
            path.unlink()
