"""Refuses a model in which a few bytes of XML would make MuJoCo take gigabytes."""

import math
from xml.etree.ElementTree import Element

from robo_assets.readers.replay.demo import SimulatedDemo, invalid_model

_MAX_PIXELS = 1 << 27  # of generated textures and height fields together
_MAX_ELEMENTS = 200_000  # after repetition; a RoboCasa kitchen has some thousands
# Room for contacts and for users' own numbers, which a replay never uses, and for the picture.
_UNUSED = {
    "size": ("memory", "njmax", "nconmax", "nstack", "nkey", "nuserdata"),
    "global": ("offwidth", "offheight"),
}
_LIMITS = {
    "quality": {
        "shadowsize": 16_384,
        "offsamples": 32,
        "numslices": 1000,
        "numstacks": 1000,
        "numquads": 1000,
    },
    "numeric": {"size": 1_000_000},
    "mesh": {"params": 1000},
}
_MAX_USER_NUMBERS = 1000


def limit_sizes(demo: SimulatedDemo) -> None:
    """Drops the room that a replay does not need, and refuses what is still too large."""
    pixels = 0.0
    for element in demo.model.iter():
        for key in _UNUSED.get(element.tag, ()):
            element.attrib.pop(key, None)
        limits = _LIMITS.get(element.tag, {})
        if element.tag == "size":
            limits = dict.fromkeys(element.keys(), _MAX_USER_NUMBERS)
        for key, limit in limits.items():
            if max(_numbers(element, key), default=0) > limit:
                what = f"has {element.get(key, '')[:40]} for {key}, and the limit is {limit:,}"
                raise invalid_model(demo.path, demo.name, what)
        pixels += _generated_pixels(element)
    if pixels > _MAX_PIXELS:
        what = f"generates {pixels:,.0f} pixels of textures and terrain, and the limit is"
        raise invalid_model(demo.path, demo.name, f"{what} {_MAX_PIXELS:,}")
    elements, pending = 0.0, [(demo.model, 1.0)]
    while pending:
        element, copies = pending.pop()
        if element.tag in ("replicate", "composite", "flexcomp"):
            copies *= math.prod(_numbers(element, "count"))
        pending += [(child, copies) for child in element]
        if (elements := elements + copies) > _MAX_ELEMENTS:
            raise invalid_model(demo.path, demo.name, f"has over {_MAX_ELEMENTS:,} elements")


def _generated_pixels(element: Element) -> float:
    if element.tag == "hfield":
        return math.prod(_numbers(element, "nrow") + _numbers(element, "ncol"))
    if element.tag != "texture" or element.get("builtin", "none") == "none":
        return 0
    width = math.prod(_numbers(element, "width"))
    is_flat = element.get("type") == "2d"
    return width * (math.prod(_numbers(element, "height")) if is_flat else 6 * width)


def _numbers(element: Element, key: str) -> list[float]:
    """Each at least 1. MuJoCo reports text that is no number."""
    try:
        return [max(1.0, float(word)) for word in element.get(key, "").split()]
    except ValueError:
        return []
