"""How bad a finding is by its rule's own measure, as SQL over a finding `f` and its episode `e`.

An episode's columns hold only its worst camera or clock, so where a message gives the finding's
own figure, that comes first.
"""

from robo_assets.report.statuses import STATUS_ORDER


def _number(pattern: str) -> str:
    """The number at `#` in the message, or NULL."""
    regex = pattern.replace("#", r"(\d[\d,]*)").replace("_", r"[\d,]+")
    cause = "f.message[length(f.path) + 1:]"
    return f"try_cast(replace(regexp_extract({cause}, '{regex}', 1), ',', '') AS DOUBLE)"


def _ratio(above: str, below: str) -> str:
    return f"{above} / nullif({below}, 0)"


_STILL_FRAMES = f"({_number('frame _ to #')} - {_number('frame # to _')} + 1)"
_OF_MEDIAN = _ratio(_number("has # frame"), _number(r"median of .* is #"))
_MEASURES = {
    "black_camera": (_ratio(_number("black in # of"), _number("of the # frames")), "black_share"),
    "frozen_camera": (_ratio(_STILL_FRAMES, "num_frames"), "frozen_share"),
    "clock_gap": (_number("longest # ms"), "max_gap_ms"),
    "dropped_frames": (
        _ratio(_number("# of _ ticks"), _number("of # ticks")),
        _ratio("dropped_frames", "num_frames"),
    ),
    "camera_skew": (_number("one is # ms"), "max_skew_ms"),
    "constant_action": ("len(constant_dims)",),
    "action_jump": ("jumps",),
    "mostly_idle": ("idle_share",),
    "length_outlier": (f"abs(ln(nullif({_OF_MEDIAN}, 0)))",),
    "state_dead": ("contains(f.message, ': The state is ')::INTEGER",),  # all of it, or a joint
}
_MEASURE = " ".join(
    f"WHEN '{rule}' THEN coalesce({', '.join(measures)})" for rule, measures in _MEASURES.items()
)

# Within one rule. Where it has no measure, the episode in the worst state comes first.
WORST_FIRST = f"""
    status IS NOT DISTINCT FROM 'excluded', CASE f.rule {_MEASURE} END DESC NULLS LAST,
    {STATUS_ORDER}, f.message
"""
