"""The last step: numbering a task's episodes, and the three files that describe them."""

import json
import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from robo_assets.core.edit import EDIT_INVALID
from robo_assets.core.findings import Finding
from robo_assets.core.inputs import Input
from robo_assets.core.manifest import TRAJECTORY_HASH, EpisodeRow, Fact, Frames, Layout, Origin
from robo_assets.core.names import printable
from robo_assets.core.plan import Outcome, Output, Result
from robo_assets.core.recipe import Request
from robo_assets.labs.yor.layout import ACTION_COLUMNS, CAMERAS, ROBOT_LOG, TABLES
from robo_assets.labs.yor.patch_dataset.layout import (
    UNIT_OBSERVATIONS,
    UNIT_STEPS,
    observations_name,
)
from robo_assets.labs.yor.patch_dataset.libraries import mixed_libraries
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.labs.yor.tasks import log_hash, task_text

Built = Sequence[tuple[Input, Outcome]]


def episode_order(folders: Iterable[Path]) -> Layout:
    """Trainers open episodes, and split off validation, by position."""
    return Layout([printable(folder.name) for folder in folders], "append")


def finish(
    request: Request[YorSettings],
    attempted: Sequence[Input],
    misplaced: Sequence[Finding],
    outcomes: Sequence[Outcome],
    scratch: Path,
) -> Result:
    outcome_of = {raw.path: outcome for raw, outcome in zip(attempted, outcomes, strict=True)}
    for raw, outcome in zip(attempted, outcomes, strict=True):
        if outcome.rejected and outcome.rejected.rule == EDIT_INVALID:  # no fault of the episode's
            path, cause = request.scope.home.edits_file, outcome.rejected.cause
            return Result([], failure=request.edits[raw.id].refusal(path, cause).finding)
    episodes, findings = [], list(misplaced)
    for raw in request.inputs:
        episode, episode_findings = _record(request, raw, outcome_of.get(raw.path))
        episodes.append(episode)
        findings += [finding.about(raw.id) for finding in episode_findings]
    built = [pair for pair in zip(attempted, outcomes, strict=True) if not pair[1].rejected]
    if not built:
        return Result([], episodes, findings)

    findings += mixed_libraries(built)
    settings = request.scope.settings
    lengths: list[int] = [outcome.data["length"] for _, outcome in built]
    outputs = _write_tensors(built, lengths, scratch)
    (scratch / "lengths").write_bytes(pickle.dumps(lengths, protocol=4))
    (scratch / "meta").write_text(json.dumps(_meta(built, lengths, settings), indent=2))
    logs = [Origin(raw.id, str(raw.path / ROBOT_LOG)) for raw, _ in built]
    outputs += [
        Output("actions.pth", scratch / "actions", logs, entry=True),
        Output("seq_lengths.pkl", scratch / "lengths", logs, entry=True),
        Output("meta.json", scratch / "meta", logs, entry=True),
    ]
    side = settings.img_size
    summary = {
        "episodes": len(built),
        "steps": sum(lengths),
        "observations": f"uint8 (T, {len(CAMERAS)}, {side}, {side}, 3)",
        "actions": f"float32 ({len(built)}, {max(lengths)}, {len(ACTION_COLUMNS)})",
    }
    layout = episode_order(raw.path for raw, _ in built)
    return Result(outputs, episodes, findings, layout, summary)


def _record(
    request: Request[YorSettings], raw: Input, outcome: Outcome | None
) -> tuple[EpisodeRow, Sequence[Finding]]:
    identity = raw.id, "yor", task_text(request.scope, request.name), str(raw.path)
    content_hash = None if raw.problem else raw.content_hash
    facts: dict[str, Fact] = {TRAJECTORY_HASH: log_hash(raw)}
    if outcome and not outcome.rejected:
        ticks, facts = outcome.data["ticks"], outcome.data["facts"] | facts
        return EpisodeRow(*identity, ticks, content_hash, facts=facts), outcome.findings
    problem = outcome.rejected if outcome else raw.problem
    if problem and raw.id not in request.excluded:
        reason = f"{printable(Path(problem.path).name)}: {problem.cause}"
        return EpisodeRow(*identity, None, content_hash, "quarantined", reason, facts), [problem]
    reason = request.excluded[raw.id]
    return EpisodeRow(*identity, None, content_hash, "excluded", reason, facts), []


def _write_tensors(built: Built, lengths: list[int], scratch: Path) -> list[Output]:
    """Streams the padded actions into `scratch`, and names each episode's observations."""
    import numpy as np

    from robo_assets.formats.pt.tensors import PtWriter, TensorSpec, read_pt

    padded = np.empty((max(lengths), len(ACTION_COLUMNS)), np.float32)
    outputs = []
    with PtWriter(scratch / "actions", TensorSpec((len(built), *padded.shape), np.float32)) as file:
        for position, ((raw, outcome), length) in enumerate(zip(built, lengths, strict=True)):
            steps = read_pt(outcome.files[UNIT_STEPS])
            padded[:length], padded[length:] = steps["actions"], 0
            file.append(padded)
            frames = [
                Frames(camera.view, 0, length, raw.id, str(raw.path / camera.video), 0, shown)
                for camera, shown in zip(CAMERAS, steps["frames"].tolist(), strict=True)
            ]
            tables = [Origin(raw.id, str(raw.path / name)) for name in TABLES]
            content = outcome.files[UNIT_OBSERVATIONS]
            outputs.append(Output(observations_name(position), content, tables, frames))
    return outputs


def _meta(built: Built, lengths: list[int], settings: YorSettings) -> dict[str, Any]:
    return {
        "action_columns": ACTION_COLUMNS,
        "action_dim": len(ACTION_COLUMNS),
        "views": len(CAMERAS),
        "view_names": [camera.view for camera in CAMERAS],
        "img_size": settings.img_size,
        "stride": settings.stride,
        "episodes": [raw.path.name for raw, _ in built],
        "seq_lengths": lengths,
    }
