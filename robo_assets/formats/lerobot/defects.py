"""Gathers the defects that fail a dataset, so that one run tells of them all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding


class Defects:
    """A partition fails with one finding, so that finding lists them."""

    def __init__(self, dataset: AnyPath) -> None:
        self._dataset = dataset
        self.found: list[Finding] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keeps the BadInput that ends the block, and goes on after it."""
        try:
            yield
        except BadInput as bad:
            self.found.append(bad.finding)

    def raise_any(self) -> None:
        """Raises them as one, under the rule and the path of the first."""
        if not self.found:
            return
        causes, path = [], self.found[0].path
        for defect in self.found:
            if defect.path != path:
                path = defect.path
                causes.append(f"Also, {os.path.relpath(path, self._dataset)}:")
            causes.append(defect.cause)
        remedies = dict.fromkeys(defect.remedy for defect in self.found)
        raise BadInput.of(replace(self.found[0], cause=" ".join(causes), remedy=" ".join(remedies)))
