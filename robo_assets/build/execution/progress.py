"""How a build tells of its progress."""

PROGRESS_MARK = "progress: "  # starts a line of an asset, its units done and those planned


class ProgressListener:
    """Is called from any thread. This one ignores it all."""

    def planned(self, asset: str, units: int) -> None: ...
    def advanced(self, asset: str) -> None: ...
    def note(self, text: str) -> None: ...
