"""The answers for those views of the review page that the report holds too.

Each is whole, so that its view asks for nothing more, and bounded, however large the home is.
`page/summaries.js` has a view of the same name for each.
"""

from collections.abc import Callable

from duckdb import DuckDBPyConnection

from robo_assets.core.home import Home
from robo_assets.review.summaries import findings, overview, tables

# Each needs the tables that `statuses.create_shown` makes.
SUMMARIES: dict[str, Callable[[DuckDBPyConnection, Home], object]] = {
    "overview": overview.overview,
    "findings": findings.findings,
    "table": tables.episodes,
    "outputs": tables.outputs,
}
