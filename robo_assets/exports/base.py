"""What a format must say of itself to become an export."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Recipe, Request, Scope, Upstream
from robo_assets.exports.request import Destination, ExportRequest
from robo_assets.sets.recipe import TrainingSet
from robo_assets.sets.settings import VALIDATION_SUFFIX, SetsSettings


class Export(Recipe[SetsSettings]):
    """Writes each set that names its `asset` under `export` as a dataset that stands alone.

    A format only plans its files. It is given a set's steps, and knows no source.
    """

    title: ClassVar[str] = ""  # by which the review page offers it, if not by its `asset`
    entry_file: ClassVar[str]  # what a trainer opens first, and what `why` knows a dataset by
    # Globs by which trainers find a dataset's files. No file of anyone else's may match them.
    data_globs: ClassVar[tuple[str, ...]] = ()
    set_keys: ClassVar[tuple[str, ...]] = ()  # the keys of a set's table that the format reads

    partitioned_by = TrainingSet.partitioned_by
    upstream = (TrainingSet.asset,)
    honours_edits = TrainingSet.honours_edits

    @abstractmethod
    def plan_files(self, request: ExportRequest) -> Plan:
        """The units of work, and a last step that names each file with `request.output`.

        That step runs only if every unit has succeeded, and need not pass their findings on.
        """

    def plan(self, request: Request[SetsSettings]) -> Plan:
        from robo_assets.exports.planning import plan_export

        place = request.scope, request.name
        train, validation = self._roots(*place)
        roots = {"train": train, "validation": validation}
        destination = Destination(self.folder(*place), roots, self.entry_file, self.data_globs)
        plan = plan_export(request, destination, self.plan_files)
        return replace(plan, roots=(train, validation))

    def partitions(self, scope: Scope[SetsSettings], upstream: Upstream) -> Sequence[str]:
        return [name for name, table in scope.settings.sets.items() if self.asset in table.export]

    def folder(self, scope: Scope[SetsSettings], name: str) -> Path:
        """The held-out share lies beside the dataset's root, so this is mostly their parent."""
        table, root = scope.settings.sets.get(name), self._root(scope, name)
        return root if table and table.out and not table.validation_share else root.parent

    def settings(self, scope: Scope[SetsSettings], name: str) -> Mapping[str, Any]:
        table = scope.settings.sets[name]
        return {key: getattr(table, key) for key in (*self.set_keys, "without_weights")}

    def context(self, scope: Scope[SetsSettings], name: str) -> Mapping[str, Any]:
        root, held_out = map(scope.home.relative, self._roots(scope, name))
        context = {"the dataset's folder": root}
        if root == "." and scope.settings.sets[name].validation_share:  # a copy has another
            context["the held-out share's folder"] = held_out
        return context

    def _root(self, scope: Scope[SetsSettings], name: str) -> Path:
        table = scope.settings.sets.get(name)
        return scope.path(table.out) if table and table.out else scope.out(None, self.asset) / name

    def _roots(self, scope: Scope[SetsSettings], name: str) -> Sequence[Path]:
        root = self._root(scope, name)
        return root, root.with_name(root.name + VALIDATION_SUFFIX)
