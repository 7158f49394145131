"""`gen_shards`: the kept demos of one target, copied into the trees that the converter globs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from robo_assets.core.advice import under
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import Frames, Manifest
from robo_assets.core.names import counted, some
from robo_assets.core.plan import Outcome, Output, Plan, Result, SharedStep, Unit
from robo_assets.core.recipe import Recipe, Request, TrainerUse, Upstream
from robo_assets.labs.mimicgen import campaign
from robo_assets.labs.mimicgen.campaign import MERGED_FILE, MimicGenScope
from robo_assets.labs.mimicgen.outputs.jobs import SHARD, ConfirmRun, WriteShard, reads
from robo_assets.labs.mimicgen.outputs.order import Shard, cut_shards
from robo_assets.labs.mimicgen.outputs.selection import Selection, kept_steps, selected
from robo_assets.labs.mimicgen.records import ORIGIN_STEPS, RunPart, Success
from robo_assets.labs.mimicgen.settings import MimicGenSettings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class GenShards(Recipe[MimicGenSettings]):
    asset = "gen_shards"
    description = "The selected demos of one target object, in shards for the dataset converter."
    version = 1
    format = "hdf5"
    partitioned_by = "target"
    uses = ("n_conv_shards", "categories", "ignored_env_args")
    upstream = ("selection",)
    trainer_use = TrainerUse(shared_folder="gen", copies_demos=True)
    honours_edits = Selection.honours_edits

    def partitions(self, scope: MimicGenScope, upstream: Upstream) -> Sequence[str]:
        if any(parent.is_unbuilt for parent in upstream["selection"]):
            # A backfill fixes its partitions at its launch, so offer all that may be selected.
            workers, prefixes = campaign.find_workers(scope), scope.settings.worker_prefixes
            return sorted({campaign.target_of(name, prefixes) for name in workers.finished})
        return sorted({run.target for run in selected(upstream).runs.values()})

    def folder(self, scope: MimicGenScope, name: str) -> Path:
        return campaign.out_folder(scope)

    def plan(self, request: Request[MimicGenSettings]) -> Plan:
        scope, target = request.scope, request.name
        selection = selected(request.upstream)
        trims = kept_steps(request.upstream)
        all_shards = cut_shards(selection, scope.settings.n_conv_shards)
        shards = [shard for shard in all_shards if shard.target == target]
        tree = f"{campaign.category_of(target, scope.settings.categories)}_{target}"
        paths = {name: scope.home.absolute(run.path) for name, run in selection.runs.items()}
        confirmations = {
            name: SharedStep(paths[name], ConfirmRun(paths[name], run.hash))
            for name, run in selection.runs.items()
        }

        def unit(shard: Shard) -> Unit:
            runs = [selection.runs[worker] for worker in shard.runs]
            parts = [
                RunPart(
                    paths[worker],
                    {success.demo: _attributes(success, trims) for success in successes},
                )
                for worker, successes in shard.runs.items()
            ]
            demos = [list(part.demos.items()) for part in parts]
            return Unit(
                digest(self.version, [run.hash for run in runs], demos),
                parts[0].path,
                WriteShard(parts),
                [file for run in runs for file in reads(paths[run.worker], run.hash)],
                [confirmations[worker] for worker in shard.runs],
                sum(
                    success.num_frames * run.bytes_per_frame
                    for run in runs
                    for success in shard.runs[run.worker]
                ),
            )

        def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
            outputs = []
            for shard, outcome in zip(shards, outcomes, strict=True):
                if outcome.rejected:
                    raise BadInput.of(outcome.rejected)
                successes = [success for run in shard.runs.values() for success in run]
                kept = [trims.get(one.episode_id, range(one.num_frames)) for one in successes]
                frames = [
                    Frames(
                        f"demo_{j}",
                        0,
                        len(steps),
                        success.episode_id,
                        str(paths[success.worker]),
                        steps.start,
                    )
                    for j, (success, steps) in enumerate(zip(successes, kept, strict=True))
                ]
                name = f"gen/shard_{shard.number:02d}/{tree}/{tree}_gen/{MERGED_FILE}"
                origins = selection.origins(successes)
                outputs.append(Output(name, outcome.files[SHARD], origins, frames))
                _require_one_environment(shard, outcome.data, paths, scope.settings)
            streams = [stream for output in outputs for stream in output.frames]
            summary = {
                "demos": len(streams),
                "frames": sum(stream.count for stream in streams),
                "shards": len(shards),
                "shards_in_campaign": len(all_shards),
                "headline": _headline(scope, all_shards),
            }
            return Result(outputs, summary=summary)

        return Plan(list(map(unit, shards)), finish, claims=[f"gen/shard_*/*/*/{MERGED_FILE}"])

    def pictures(self, scope: MimicGenScope, manifest: Manifest) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.labs.mimicgen.outputs.shard_file import middle_picture

        pictures = [
            middle_picture(scope.home.absolute(output.file.path)) for output in manifest.files[:6]
        ]
        return [picture for picture in pictures if picture is not None]


def _headline(scope: MimicGenScope, shards: Sequence[Shard]) -> str:
    """The user starts one converter for each shard, and there can be more than were asked for."""
    folder = scope.home.relative(campaign.out_folder(scope) / "gen")
    return (
        f"{folder} holds {counted(len(shards), 'shard')}, up to shard_{len(shards) - 1:02d}; "
        f"n_conv_shards is {scope.settings.n_conv_shards:,}."
    )


def _attributes(success: Success, trims: dict[str, range]) -> dict[str, str]:
    attributes = {
        "origin_episode_id": success.episode_id,
        "origin_worker": success.worker,
        "origin_demo": success.demo,
        "origin_source_demo": success.source_demo,
    }
    if steps := trims.get(success.episode_id):
        attributes[ORIGIN_STEPS] = f"{steps.start}:{steps.stop}"
    return attributes


def _require_one_environment(
    shard: Shard, differences: list[list[str]], paths: dict[str, Path], settings: MimicGenSettings
) -> None:
    """A file has one `env_args`, by which the converter replays all of its demos."""
    for worker, places in zip(shard.runs, differences, strict=True):
        keys = [place.removeprefix("env_args.") for place in places]
        if keys := [key for key in keys if key not in settings.ignored_env_args]:
            ignored = json.dumps([*settings.ignored_env_args, *keys], ensure_ascii=False)
            raise BadInput(
                "env_args_differ",
                paths[worker],
                f"Shard {shard.number:02d} would hold its demos under the `env_args` of "
                f"{next(iter(shard.runs))}, which differ in {some(keys)}.",
                "Exclude the demos of one of the two. If they replay alike, set "
                f"`ignored_env_args = {ignored}` {under('mimicgen')}.",
            )
