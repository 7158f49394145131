"""Reading the demos of a worker's merged file, and of the source file. Only jobs import it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.checks.check import EpisodeData, WatchedCamera
from robo_assets.checks.lengths import unequal_lengths
from robo_assets.checks.runner import Monitors, run_checks
from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput, TransientError, did_you_mean
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import counted, printable, some
from robo_assets.episode.record import ACTION, STATE, Episode, episode_facts
from robo_assets.formats import hdf5
from robo_assets.formats.hdf5 import Node
from robo_assets.labs.mimicgen.episode import demo_episode
from robo_assets.labs.mimicgen.records import ScannedDemo, SourceDemo, SourceRule
from robo_assets.readers.hdf5 import Hdf5Datasets, Hdf5Pictures
from robo_assets.sources.hdf5.attributes import attributes
from robo_assets.sources.hdf5.streams import arrays_hash, require_sane_shape
from robo_assets.sources.hdf5.unwritten_rows import WrittenRows

MAX_DEMOS = 1_000_000
MAX_SUBTASKS = 100_000

# Arrays, or groups of arrays, that have a row for each action. Others may have clocks of their own.
_PER_STEP = ("states", "rewards", "dones", "obs", "next_obs", "actions_abs", "action_dict")
_DEMO_NAME = re.compile(r"demo_([0-9]{1,18})")


def scan_worker(path: Path) -> tuple[list[ScannedDemo], list[Finding]]:
    """Its demos by number. One that is unusable keeps its place, so later ones keep their times."""
    with hdf5.open_hdf5(path) as file:
        data = _data(path, file)
        members = _members(path, data)
        names = _by_number([name for name in members if _DEMO_NAME.fullmatch(name)])
        if names and not hdf5.text_attribute(data, "env_args"):
            raise BadInput(
                "env_args_missing",
                path,
                "Its `data` has no `env_args`, so no simulator can replay its demos. MimicGen did "
                "not write it, or crashed while merging.",
                "Put the worker's merged file here, or remove the worker.",
            )
        environment = hdf5.json_attribute(data, "env_args")
        demos = [_scan_demo(path, data, name, environment) for name in names]
    return demos, _check_names(path, names, sorted(set(members) - set(names)))


def scan_source(path: Path, rule: SourceRule) -> tuple[list[SourceDemo], list[Finding]]:
    """The list that a run's `src_demo_inds` count into."""
    with hdf5.open_hdf5(path) as file:
        data = _data(path, file)
        names = _mask(path, file, rule.filter_key) if rule.filter_key else _members(path, data)
        if invalid := [name for name in names if not _DEMO_NAME.fullmatch(name)]:
            raise BadInput(
                "not_demos",
                path,
                f"It lists {invalid[0][:60]!r} as a demo, but MimicGen reads only names like "
                "demo_7.",
                "Set `source` to the file that the workers read.",
            )
        names = _by_number(names)[rule.start :][: rule.n]
        demos, absent = [], []
        for name in (name for name in names if name not in rule.dropped):
            if (group := hdf5.group_at(path, data, name)) is None:
                absent.append(name)
            demos.append(SourceDemo(name, None if group is None else _object_of(group)))
    finding = warning(
        "source_demo_absent",
        path,
        f"mask/{rule.filter_key} names {some(absent)}, which `data` lacks. The other demos keep "
        "their places in the list.",
        "Check that this is the file that the workers read.",
    )
    return demos, [finding] if absent else []


def _data(path: Path, file: Node) -> Node:
    if (data := hdf5.group_at(path, file, "data")) is None:
        remedy = "Put a file of demos in robomimic's layout here."
        raise BadInput("not_demos", path, "It has no group `data`.", remedy)
    return data


def _members(path: Path, group: Node) -> list[str]:
    _check_count(path, len(group))
    return hdf5.members(group)


def _check_count(path: Path, count: int) -> None:
    if count > MAX_DEMOS:
        cause = f"It lists {count:,} demos, and the limit is {MAX_DEMOS:,}."
        raise BadInput("hdf5_too_large", path, cause, "Check that it is the right file.")


def _by_number(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: int(name.removeprefix("demo_")))


def _mask(path: Path, file: Node, key: str) -> list[str]:
    mask = hdf5.array_at(path, file, f"mask/{key}")
    if mask is None:
        masks = hdf5.group_at(path, file, "mask")
        known = [] if masks is None else _members(path, masks)
        raise BadInput(
            "mask_missing",
            path,
            f"It has no mask/{key}, so the source demo of each episode cannot be named. "
            + (did_you_mean(key, known) if known else "It has no mask at all."),
            "Set `source` to the file that the workers read; for runs without mg_config.json, set "
            f'`filter_key` {under("mimicgen")} to the one they used, or to "" for none.',
        )
    _check_count(path, mask.size)
    return [
        name.decode(errors="backslashreplace") if isinstance(name, bytes) else str(name)
        for name in mask.ravel().tolist()
    ]


def _object_of(demo: Node) -> str | None:
    match hdf5.json_attribute(demo, "ep_meta"):
        case {"object_cfgs": [*objects]}:
            for candidate in objects:
                match candidate:
                    case {"name": "obj", "info": {"cat": str(category)}}:
                        return category.encode(errors="replace").decode()
    return None


def _check_names(path: Path, names: list[str], others: list[str]) -> list[Finding]:
    findings = []
    if not names:
        findings.append(info("no_success", path, "This worker finished without a success."))
    if names != [f"demo_{number}" for number in range(len(names))]:
        findings.append(
            warning(
                "demo_numbering",
                path,
                f"Its {counted(len(names), 'demo')} run from {names[0]} to {names[-1]}, where "
                "MimicGen counts from 0 without a gap. They take the recorded times in order.",
                "If demos were deleted, later ones have times that are too early: restore the "
                "file, and use `robo-assets exclude EPISODE --reason TEXT` instead.",
            )
        )
    if others:
        cause = f"`data` holds {some(others)}, not named like demo_7 and so left out."
        findings.append(warning("not_a_demo", path, cause, "Rename or delete them."))
    return findings


def _scan_demo(path: Path, data: Node, name: str, environment: Any) -> ScannedDemo:
    try:
        with hdf5.decoding(path):
            return _read_demo(path, data, name, environment)
    except BadInput as problem:
        return ScannedDemo(name, problem=_about_demo(name, problem.finding))


def _read_demo(path: Path, data: Node, name: str, environment: Any) -> ScannedDemo:
    group = hdf5.group_at(path, data, name)
    actions = None if group is None else hdf5.dataset_at(path, group, "actions")
    if actions is None or not actions.ndim or not actions.size or actions.dtype.kind not in "fiub":
        remedy = "Copy the file again, or exclude the demo."
        raise BadInput("demo_without_actions", path, "It has no numeric `actions`.", remedy)
    require_sane_shape(path, "actions", actions.shape)
    actions = actions[()]
    datasets = hdf5.check_self_contained(path, group)

    episode, picture = demo_episode(path, group, name, actions.shape, environment)
    states = hdf5.array_at(path, group, "states")
    _require_written(path, group, name, episode, datasets)
    values = {ACTION: actions}
    if (observed := _observed(path, group, episode)) is not None:
        values[STATE] = observed
    # The lengths of all of a demo's datasets are compared below, not only those of its streams.
    read = EpisodeData(
        replace(episode, num_steps=None),
        values,
        simulator_state=_simulated(states),
        is_simulated=True,
    )
    cameras, damage = _watched_cameras(path, group, episode)
    quality = run_checks(read, cameras)
    remedy = "Generate or extract the demo again, or exclude it."
    lengths = _signal_lengths(group)
    # The converter makes all else anew from the states. The last may follow the last action.
    if (rows := lengths.get("states")) and rows - len(actions) not in (0, 1):
        [finding] = unequal_lengths(path, {"states": rows}, len(actions), "action", remedy)
        raise BadInput(finding.rule, path, finding.cause, remedy)
    findings = [
        *quality.findings,
        *damage,
        *_check_length(path, group, len(actions)),
        *unequal_lengths(path, lengths, len(actions), "action", remedy),
    ]
    if unusable := np.count_nonzero(~np.isfinite(actions)):
        cause = f"Its actions hold {counted(int(unusable), 'value')} of NaN or infinity."
        raise BadInput("actions_not_finite", path, cause, remedy)

    return ScannedDemo(
        name,
        len(actions),
        arrays_hash(actions, states),  # they decide a simulated episode; its pictures follow
        _source_indices(hdf5.array_at(path, group, "src_demo_inds")),
        episode_facts(episode, picture) | quality.facts,
        attributes(path, group, []),  # damage among them has stopped the scan by now
        [_about_demo(name, finding) for finding in findings],
    )


def _watched_cameras(
    path: Path, demo: Node, episode: Episode
) -> tuple[list[WatchedCamera], list[Finding]]:
    """Unpacks only each camera's first, middle and last frame, as nothing else here needs them.

    Damage is only a warning, since a demo's pictures can be rendered again from its states.
    """
    watched, damage = [], []
    for camera in episode.cameras:
        count = camera.count or 0
        frames = sorted({0, count // 2, count - 1})
        try:
            with hdf5.decoding(path):
                dataset = hdf5.dataset_at(path, demo.file, camera.options(Hdf5Pictures).dataset)
                assert dataset is not None
                pictures = [dataset[frame] for frame in frames]
        except TransientError:  # observations can be copied without their filter's plugin
            continue
        except BadInput as failure:
            cause = f"The pictures of {printable(camera.name)} cannot be unpacked."
            remedy = "Extract them again with robomimic's dataset_states_to_obs.py, or exclude it."
            finding = warning(failure.finding.rule, path, cause, remedy)
            damage.append(replace(finding, camera=camera.name))
            continue
        monitors = Monitors(episode.fps)
        for frame, picture in zip(frames, pictures, strict=True):
            monitors.see(picture, frame)
        watched.append(
            WatchedCamera(
                name=camera.name,
                path=path,
                fps=monitors.fps,
                summaries=monitors.summaries(),
                name_in_file=camera.name,
                frames=range(count),
            )
        )
    return watched, damage


def _require_written(
    path: Path, demo: Node, name: str, episode: Episode, datasets: list[Node]
) -> None:
    """A shard copies every dataset, so none may have rows that were never written."""
    written = WrittenRows(path, demo.file, episode, "Generate the demo again, or exclude it.")
    for dataset in datasets:
        written.require_stored(dataset, len(dataset) if dataset.shape else 1)
    if state := episode.signals.get(STATE):
        for place in state.options(Hdf5Datasets).datasets:
            require_sane_shape(path, place, demo.file[place].shape)
    if getattr(demo.get("states"), "ndim", 0) == 2:
        written.require_states(f"data/{name}/states")
    for signal in episode.signals.values():
        with suppress(TransientError):  # observations can be copied without their filter's plugin
            written.require_signal(signal)
    for camera in episode.cameras:
        with suppress(TransientError):
            written.require_camera(camera)


def _observed(path: Path, demo: Node, episode: Episode) -> NDArray[Any] | None:
    """The robot's state in `obs`, as far as all its parts reach."""
    if signal := episode.signals.get(STATE):
        datasets = signal.options(Hdf5Datasets).datasets
        with suppress(TransientError):  # observations can be copied without their filter's plugin
            stored = [hdf5.array_at(path, demo.file, name) for name in datasets]
            parts = [p for p in stored if p is not None and p.size and p.dtype.kind in "fiu"]
            if len(parts) == len(stored):
                rows = min(map(len, parts))
                return np.hstack([part[:rows].reshape(rows, -1) for part in parts])
    return None


def _simulated(states: NDArray[Any] | None) -> NDArray[Any] | None:
    """Without the first column, which is MuJoCo's clock and runs even while nothing moves."""
    if states is None or states.ndim != 2 or states.dtype.kind not in "fiu":
        return None
    return states[:, 1:]


def _signal_lengths(demo: Node) -> dict[str, int]:
    members = {name: demo[name] for name in _PER_STEP if name in demo}
    for name, member in list(members.items()):
        if hasattr(member, "items"):
            members |= {f"{name}/{key}": array for key, array in member.items()}
    shapes = {printable(name): getattr(member, "shape", None) for name, member in members.items()}
    return {name: shape[0] for name, shape in shapes.items() if shape}


def _source_indices(stored: NDArray[Any] | None) -> list[int]:
    """-1 stands for an index that is absent or makes no sense."""
    if stored is None or not 0 < stored.size <= MAX_SUBTASKS or stored.dtype.kind not in "fiu":
        return [-1]
    indices = (int(index) if 0 <= index < MAX_DEMOS else -1 for index in stored.ravel().tolist())
    return list(dict.fromkeys(indices))


def _about_demo(demo: str, finding: Finding) -> Finding:
    """A job's data may hold no path; `episode_times` puts it back."""
    return replace(finding, path="", cause=f"{demo}: {finding.cause}")


def _check_length(path: Path, group: Node, rows: int) -> list[Finding]:
    declared = num_samples(group)
    if declared is None:
        cause = f"It has no `num_samples`; its copy in a shard gets {rows:,}, from its actions."
        return [info("num_samples_missing", path, cause)]
    if declared != rows:
        cause = f"Its `num_samples` is {declared:,}, but it has {counted(rows, 'action')}."
        raise BadInput("num_samples_wrong", path, cause, "Mend it, or exclude the demo.")
    return []


def num_samples(demo: Node) -> int | None:
    value = np.asarray(demo.attrs.get("num_samples"))
    usable = value.size == 1 and value.dtype.kind in "fiu" and 0 <= value.item() < 2**32
    return int(value.item()) if usable else None
