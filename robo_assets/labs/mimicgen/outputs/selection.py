"""`selection` and `render_plan`: the first N successes of a campaign, in generation order."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.findings import error, warning
from robo_assets.core.manifest import Layout
from robo_assets.core.names import counted, printable
from robo_assets.core.plan import Outcome, Output, Plan, Result
from robo_assets.core.recipe import Recipe, Request, Upstream
from robo_assets.core.uris import as_uri
from robo_assets.labs.mimicgen import campaign
from robo_assets.labs.mimicgen.campaign import CAMPAIGN, MimicGenScope
from robo_assets.labs.mimicgen.outputs import campaign_findings
from robo_assets.labs.mimicgen.outputs.order import episode_names, in_generation_order
from robo_assets.labs.mimicgen.records import SelectionMemory, Success, WorkerMemory, recall
from robo_assets.labs.mimicgen.settings import MimicGenSettings

_ROW_BYTES = 250  # of either file, roughly
_TRIMS = "trims"


class _CampaignFile(Recipe[MimicGenSettings]):
    format = "json"
    partitioned_by = "campaign"

    def folder(self, scope: MimicGenScope, name: str) -> Path:
        return campaign.out_folder(scope)

    def context(self, scope: MimicGenScope, name: str) -> Mapping[str, Any]:
        return {"the home's path": printable(str(scope.home.root))}  # `run_dir` is absolute


class Selection(_CampaignFile):
    asset = "selection"
    description = "The first N successes of all workers, in true generation order."
    version = 1
    uses = ("n_keep",)
    upstream = ("episode_times",)
    honours_exclusions = True
    honours_edits = ("keep",)  # it hands them on to the shards
    keeps_orphans = True

    def partitions(self, scope: MimicGenScope, upstream: Upstream) -> Sequence[str]:
        workers = campaign.find_workers(scope)
        has_news = workers.unfinished or workers.unprefixed or workers.problem
        return [CAMPAIGN] if upstream["episode_times"] or has_news else []

    def context(self, scope: MimicGenScope, name: str) -> Mapping[str, Any]:
        return {**super().context(scope, name), **campaign_findings.context(scope)}

    def plan(self, request: Request[MimicGenSettings]) -> Plan:
        scope, n_keep = request.scope, request.scope.settings.n_keep
        parents = request.upstream["episode_times"]
        workers = [
            recall(parent.manifest, WorkerMemory)
            for parent in parents
            if parent.manifest and parent.condition != "failed"
        ]
        successes = in_generation_order(
            success for worker in workers for success in worker.successes
        )
        kept = [success for success in successes if success.episode_id not in request.excluded][
            :n_keep
        ]
        runs = {worker.run.worker: worker.run for worker in workers}
        selection = SelectionMemory(
            kept, {success.worker: runs[success.worker] for success in kept}
        )

        trims = _trims(request, kept)
        awaited = campaign_findings.awaited(scope, parents)
        findings = [*awaited, *campaign_findings.remarks(scope, parents, workers, selection)]
        if len(kept) < n_keep:
            findings.append(
                warning(
                    "too_few_successes",
                    scope.raw,
                    f"It has {counted(len(kept), 'usable episode')}, and n_keep is {n_keep:,}. The "
                    "selection is provisional.",
                    "Run more workers, or lower `n_keep`.",
                )
            )
        # More than ids: a worker that ran again has other demos under the same names.
        items = [digest(one, runs[one.worker].hash, *trims.get(one.episode_id, ())) for one in kept]
        layout = Layout(items, "final")
        # A worker that starts later must not lift the hold on what was final.
        was_final = request.previous is not None and request.previous.layout == layout
        if len(kept) < n_keep or (awaited and not was_final):
            layout = Layout(layout.items, "open")

        def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
            if not successes and not campaign.find_workers(scope).unfinished:
                cause = "No worker here has a usable success."
                failure = error("no_successes", scope.raw, cause, "See the other findings.")
                return Result([], findings=findings, failure=failure)
            targets = Counter(runs[success.worker].target for success in kept)
            return Result(
                [_json("selection.json", _rows(scope, selection), selection, scratch)],
                findings=findings,
                layout=layout,
                summary={
                    "kept": len(kept),
                    "successes": len(successes),
                    "workers": len(workers),
                    "final": layout.promise == "final",
                    "objects": dict(targets.most_common()),
                },
                memory=msgspec.to_builtins(selection) | ({_TRIMS: trims} if trims else {}),
            )

        return Plan([], finish, layout, finish_bytes=len(kept) * _ROW_BYTES)


class RenderPlan(_CampaignFile):
    asset = "render_plan"
    description = "Where each selected demo is, and the name of its preview video."
    version = 1
    upstream = ("selection",)
    honours_edits = Selection.honours_edits  # it holds no steps

    def partitions(self, scope: MimicGenScope, upstream: Upstream) -> Sequence[str]:
        return [CAMPAIGN] if upstream["selection"] else []

    def plan(self, request: Request[MimicGenSettings]) -> Plan:
        def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
            selection = selected(request.upstream)
            rows = [
                {key: row[key] for key in ("run_dir", "demo", "target", "name")}
                for row in _rows(request.scope, selection)
            ]
            output = _json("render_plan.json", rows, selection, scratch)
            return Result([output], summary={"episodes": len(rows)})

        return Plan([], finish, finish_bytes=len(selected(request.upstream).kept) * _ROW_BYTES)


def selected(upstream: Upstream) -> SelectionMemory:
    for parent in upstream["selection"]:
        if parent.manifest:
            return recall(parent.manifest, SelectionMemory)
    return SelectionMemory([], {})


def kept_steps(upstream: Upstream) -> dict[str, range]:
    """Of each selected demo that an edit trims, by its id."""
    memories = (parent.manifest.memory for parent in upstream["selection"] if parent.manifest)
    trims = next(memories, {}).get(_TRIMS, {})
    return {episode_id: range(*ends) for episode_id, ends in trims.items()}


def _trims(request: Request[MimicGenSettings], kept: Sequence[Success]) -> dict[str, list[int]]:
    trims, path = {}, request.scope.home.edits_file
    for success in kept:
        if (edit := request.edits.get(success.episode_id)) and edit.ranges:
            # Shards, previews and the selection's order all have one place for each demo.
            why = "MimicGen's shards hold only one range of a demo"
            keep = edit.one_range(path, success.episode_id, why) or slice(None)
            if problem := edit.problem(success.num_frames):
                raise edit.refusal(path, problem)
            steps = range(success.num_frames)[keep]
            trims[success.episode_id] = [steps.start, steps.stop]
    return trims


def _rows(scope: MimicGenScope, selection: SelectionMemory) -> list[dict[str, Any]]:
    names = episode_names(selection.kept, selection.runs)
    return [
        {
            "t": success.t,
            "worker": success.worker,
            "run_dir": as_uri(str(scope.home.absolute(selection.runs[success.worker].path).parent)),
            "demo": success.demo,
            "target": selection.runs[success.worker].target,
            "source_demo": success.source_demo,
            "source_object": success.source_object,
            "order": order,
            "name": names[order],
        }
        for order, success in enumerate(selection.kept)
    ]


def _json(
    name: str, rows: list[dict[str, Any]], selection: SelectionMemory, scratch: Path
) -> Output:
    (scratch / "rows").write_text(json.dumps(rows, indent=1), encoding="ascii")
    return Output(name, scratch / "rows", selection.origins(selection.kept))
