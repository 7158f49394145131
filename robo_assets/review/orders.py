"""The orders of the list of episodes. Those with a measure are also the columns of its table."""

from typing import NamedTuple

from robo_assets.review.statuses import WORST_FIRST


class Order(NamedTuple):
    title: str
    sql: str
    reversed_sql: str = ""  # where a table's heading can turn it round


class Measure(NamedTuple):
    most: str  # the title of the order that starts with the largest
    heading: str
    unit: str  # follows the number on a card
    sql: str


MEASURES = {
    "jitter": Measure("Most jitter", "Jitter", " jitter", "jitter"),
    "action_lag_s": Measure("Longest lag", "Lag ms", " ms lag", "1000 * action_lag_s"),
    "tracking_error": Measure("Worst tracking", "Tracking %", "% off", "100 * tracking_error"),
    "pause_share": Measure("Most pauses", "Pauses %", "% paused", "100 * pause_share"),
    "outlier": Measure("Least like the others", "Outlier", " times as far", "outlier"),
    "idle_share": Measure("Most idle", "Idle %", "% idle", "100 * idle_share"),
    "frozen_share": Measure("Most frozen", "Frozen %", "% frozen", "100 * frozen_share"),
    "black_share": Measure("Most black", "Black %", "% black", "100 * black_share"),
    "jumps": Measure("Most jumps", "Jumps", " jumps", "jumps"),
    "dropped_frames": Measure("Most dropped frames", "Dropped", " dropped", "dropped_frames"),
    "max_gap_ms": Measure("Longest clock gap", "Gap ms", " ms gap", "max_gap_ms"),
    "max_skew_ms": Measure("Largest camera skew", "Skew ms", " ms skew", "max_skew_ms"),
    "constant_dims": Measure("Most constant joints", "Constant", " constant", "len(constant_dims)"),
}


def _largest_first(title: str, sql: str) -> Order:
    return Order(title, f"{sql} DESC NULLS LAST", f"{sql} ASC NULLS LAST")


ORDERS = {
    "worst": Order("Worst first", WORST_FIRST),
    **{name: _largest_first(measure.most, measure.sql) for name, measure in MEASURES.items()},
    "longest": _largest_first("Longest", "num_frames"),
    "shortest": Order("Shortest", "num_frames", "num_frames DESC NULLS LAST"),
    "task": Order("By task", "task", "task DESC"),
    "recorded": Order(
        "As recorded", "source", "source DESC, stem DESC, length(episode_id) DESC, episode_id DESC"
    ),
}
