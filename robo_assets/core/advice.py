"""How a message says where a setting goes."""

_COMMANDS = dict.fromkeys(("yor", "lerobot", "so100"), "`convert` or `export`")
_COMMANDS |= dict.fromkeys(("hdf5", "bags", "rlds", "zarr", "sets"), "`export`")


def under(table: str) -> str:
    """Findings are stored and shown later, so the words must hold for every kind of folder."""
    commands = _COMMANDS.get(table.partition(".")[0], "`convert`")
    return f"under [{table}] (for {commands}, in a --config file)"
