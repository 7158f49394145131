"""A user's questions to the catalog."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from robo_assets.catalog import open_catalog
from robo_assets.catalog.findings import findings_of
from robo_assets.catalog.queries import Answer, users_query
from robo_assets.checks.registry import all_rules
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.core.home import Home


def findings_in(folder: Path | None, name: str | None, rules: Sequence[str]) -> Answer:
    known = {rule.rule for rule in all_rules()}
    if unknown := sorted(set(rules) - known):
        raise UsageError(f"There is no rule {unknown[0]!r}. {did_you_mean(unknown[0], known)}")
    home = Home.find_to_read(folder)
    with open_catalog(home) as catalog:
        return findings_of(catalog, home, name, list(rules))


@contextmanager
def query_rows(
    folder: Path | None, query: str, *, nested: bool
) -> Iterator[tuple[list[str], Iterator[list[object]]]]:
    """The columns, and the rows as they are fetched. `nested` parses the columns of JSON."""
    with open_catalog(folder) as catalog, users_query(catalog, query) as result:
        yield [column[0] for column in result.description], _rows(result, nested=nested)


def _rows(result: DuckDBPyConnection, *, nested: bool) -> Iterator[list[object]]:
    """DuckDB returns a JSON column as text."""
    parsed = [nested and str(column[1]) == "JSON" for column in result.description]
    while batch := result.fetchmany(2048):
        for row in batch:
            yield [
                json.loads(value) if parse and value is not None else value
                for value, parse in zip(row, parsed, strict=True)
            ]
