"""A training set's `where`: one SQL expression over the checked episodes."""

from collections.abc import Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

from robo_assets.core.errors import BadInput

_SEALED = {
    "enable_external_access": "false",
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
    "temp_directory": "",
    "threads": "1",
}


def matching_ids(where: str, tables: Sequence[pa.Table], folder: Path) -> set[str]:
    """The episodes for which `where` is true. `folder` names the set in a message."""
    episodes = pa.concat_tables(tables)
    with duckdb.connect(config={**_SEALED}) as connection:
        connection.register("episodes", episodes)
        try:
            verdicts = connection.table("episodes").select(
                duckdb.ColumnExpression("episode_id"), duckdb.SQLExpression(where)
            )
            kinds = [str(kind) for kind in verdicts.types[1:]]
            if kinds == ["BOOLEAN"]:
                return {episode_id for episode_id, holds in verdicts.fetchall() if holds}
            problem = f"It gives {', '.join(kinds[:3])}, not true or false."
        except duckdb.Error as failure:
            problem = " ".join(str(failure).partition("\n\nLINE")[0].split())
    raise BadInput(
        "where_invalid",
        folder,
        f"The set's `where` cannot be used: {where.strip()}. {problem}",
        f"Write one condition, with text in 'quotes', on: {', '.join(episodes.column_names)}.",
    )
