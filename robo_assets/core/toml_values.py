"""Values as a user would type them into a config."""

import json
import re
from typing import Any


def as_toml(value: Any) -> str:
    """`...` stands for a number that the user must fill in."""
    if value is ...:
        return "…"
    if isinstance(value, dict):
        pairs = (f"{as_toml_key(key)} = {as_toml(its)}" for key, its in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def as_toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else as_toml(key)
