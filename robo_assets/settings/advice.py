"""How a message says where a setting goes."""

_COMMANDS = {"yor": "`convert` or `export`", "so100": "`convert` or `export`", "hdf5": "`export`"}


def under(table: str) -> str:
    """Findings are stored and shown later, so the words must hold for every kind of folder."""
    return f"under [{table}] (for {_COMMANDS.get(table, '`convert`')}, in a --config file)"
