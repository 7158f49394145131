"""The hash (XXH3, 128 bits) behind unit keys and data versions."""

import msgspec
import xxhash


def digest(*parts: object) -> str:
    """Hashes JSON-like values. The order of a dict's keys does not matter."""
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(parts, order="deterministic"))
