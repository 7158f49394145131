"""What every source promises. Those that a set can take are read through a set and its loader."""

import shutil
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest

from robo_assets import RobotDataset
from robo_assets.build.planning.inventory import PIPELINE_OF
from robo_assets.config.exporting import finds_its_recordings
from robo_assets.formats.pt.tensors import read_pt
from robo_assets.readers import READERS, reader_class
from robo_assets_tests.contracts.source_samples import (
    ACTION,
    EPISODES,
    ROWS,
    SOURCES,
    STATE,
    Recording,
    SourceSample,
    assert_steps,
    camera,
)
from robo_assets_tests.lab import Lab, tree

pytestmark = pytest.mark.usefixtures("with_toys")


@dataclass
class BuiltHome:
    lab: Lab
    recordings: list[Recording]
    raw_files: dict  # as they were before the build


@pytest.fixture(scope="module", params=SOURCES, ids=lambda sample: sample.name)
def source(request) -> SourceSample:
    return request.param


@pytest.fixture(scope="module")
def home(with_toys, source, tmp_path_factory):
    """Copy it before any change."""
    lab = Lab.create(tmp_path_factory.mktemp(source.name) / "home")
    recordings = record(lab, source)
    raw_files = stamped_files(lab.raw)
    built = build(lab, source)
    assert set(built.outcomes.values()) == {"built"}, built.findings
    return BuiltHome(lab, recordings, raw_files)


def record(lab, source):
    lab.configure(source.config + ("[sets.s]" if source.fps else ""))
    return source.write(lab)


def build(lab, source):
    return lab.build("training_set" if source.fps else source.asset)


def stamped_files(folder):
    stamps = {name: (folder / name).stat() for name in tree(folder)}
    return tree(folder), {name: (one.st_mtime_ns, one.st_nlink) for name, one in stamps.items()}


def usable_ids(lab):
    return {name for (name,) in lab.sql("SELECT episode_id FROM episodes WHERE status = 'ok'")}


def served(lab, source):
    """What a trainer gets of each episode, by its id and then by the stream's key."""
    episodes = defaultdict(lambda: defaultdict(list))
    for episode_id, key, value in (_loaded if source.fps else _stored_frames)(lab):
        episodes[episode_id][key].append(value)
    return episodes


def _loaded(lab):
    dataset = RobotDataset.open(lab.out / "sets/s", chunk_size=1, episode_ends=True, uint8=True)
    for index, sample in enumerate(dataset):
        episode_id = dataset.source(index).episode_id
        yield episode_id, ACTION, sample[ACTION][0].numpy()
        if STATE in sample:
            yield episode_id, STATE, sample[STATE].numpy()
        for key in dataset.camera_keys:
            yield episode_id, key, sample[key].permute(1, 2, 0).numpy().copy()


def _stored_frames(lab):
    """The frames of clips and shards, in the order in which lineage says they were recorded."""
    query = """
        SELECT episode_id, output_path, output_frame FROM frame_lineage
        ORDER BY source_path, source_frame
    """
    for episode_id, path, frame in lab.sql(query):
        tensors = read_pt(lab.root / path)
        if isinstance(tensors, dict):
            planes = tensors["frames"][frame]
        else:
            planes = np.round((tensors[0, :, frame] + 1) * 127.5).astype(np.uint8)
        yield episode_id, camera("rgb"), planes.transpose(1, 2, 0)


def test_each_episode_has_its_id_and_a_second_build_does_nothing(source, home):
    assert usable_ids(home.lab) == {recording.id for recording in home.recordings}
    assert set(build(home.lab, source).outcomes.values()) == {"fresh"}


def test_each_step_has_its_own_frames_and_numbers(source, home):
    episodes = served(home.lab, source)
    assert len(episodes) == EPISODES
    for recording in home.recordings:
        assert_steps(episodes[recording.id], recording, ROWS, home.recordings)


def test_raw_files_are_only_read(home):
    assert stamped_files(home.lab.raw) == home.raw_files


def test_a_moved_home_stays_fresh_and_serves_the_same(source, home, tmp_path):
    moved = Lab(home.lab.root.rename(tmp_path / "moved"))
    try:
        built = build(moved, source)
        rebuilt = {name for name, outcome in built.outcomes.items() if outcome != "fresh"}
        # MimicGen's selection.json holds absolute paths, as its script's does, and sets follow it.
        assert rebuilt in (set(), {"selection/default", "training_set/s"})
        assert built.units_run == 0
        last = home.recordings[-1]
        assert_steps(served(moved, source)[last.id], last, ROWS, home.recordings)
    finally:
        moved.root.rename(home.lab.root)
        build(home.lab, source)


def test_a_new_episode_checks_only_itself_and_moves_no_id(source, home, lab, monkeypatch):
    new = source.record(home.lab.copy_to(lab).raw, EPISODES)
    decoded = _watch_decoding(monkeypatch)
    reports = build(lab, source).reports
    units = sum(one.units_run for one in reports if one.partition.asset == source.asset)
    assert units == source.units_for_new_episode
    old_files = {path.relative_to(home.lab.raw) for one in home.recordings for path in one.files}
    assert decoded.isdisjoint(str(lab.raw / path) for path in old_files)
    assert usable_ids(lab) == {recording.id for recording in (*home.recordings, new)}


def _watch_decoding(monkeypatch):
    """Gives a set that collects the files from which readers take pictures."""
    paths = set()

    def watched(method):
        def call(reader, stream, *arguments, **options):
            paths.add(stream.path)
            return method(reader, stream, *arguments, **options)

        return call

    for reader in map(reader_class, READERS.keys() - {"replay"}):  # that one would load MuJoCo
        for name in vars(reader).keys() & {"pixels", "pictures", "stored_frame"}:
            monkeypatch.setattr(reader, name, watched(getattr(reader, name)))
    return paths


def test_a_damaged_file_costs_only_its_episodes_and_is_named(source, home, lab):
    shutil.copytree(home.lab.raw, lab.raw, dirs_exist_ok=True)
    shutil.copyfile(home.lab.home.config_file, lab.home.config_file)
    victim = home.recordings[0]
    *_, footage = victim.streams.values()
    name = footage.file.relative_to(home.lab.root)
    (lab.root / name).write_bytes(footage.file.read_bytes()[:200])
    findings = build(lab, source).findings

    def is_spared(recording):
        in_group = victim.group and recording.group == victim.group
        return footage.file not in recording.files and not in_group

    spared = {recording.id for recording in home.recordings if is_spared(recording)}
    assert len(spared) >= 2 and set(served(lab, source)) == spared
    assert lab.sql("FROM episodes WHERE status = 'quarantined'")
    assert victim.id not in usable_ids(lab) and spared <= usable_ids(lab)
    told = [one for one in findings if one.severity == "error" and one.path == str(name)]
    assert told and all(one.cause and one.remedy for one in told)


def test_an_exclusion_and_a_trim_apply_or_are_refused(source, home, lab):
    excluded, trimmed, *others = home.recordings
    home.lab.copy_to(lab)
    commands = [
        lab.cli("exclude", excluded.id, "--reason", "The block falls."),
        lab.cli("edit", trimmed.id, "--keep", "2:7"),
    ]
    if excluded.group:  # the frames of the others would move
        assert all(one.exit_code and "cannot be" in one.stderr for one in commands)
        return
    assert [one.exit_code for one in commands] == [0, 0]
    build(lab, source)
    episodes = served(lab, source)
    assert set(episodes) == {recording.id for recording in (trimmed, *others)}
    assert_steps(episodes[trimmed.id], trimmed, range(2, 7), home.recordings)
    assert_steps(episodes[others[0].id], others[0], ROWS, home.recordings)


def test_export_takes_only_the_folder_that_is_named(home, source, tmp_path):
    if not (source.fps and finds_its_recordings(pipeline := PIPELINE_OF[source.asset])):
        pytest.skip("`export` does not take this source")
    for name in ("named", "beside"):
        shutil.copytree(home.lab.raw / pipeline.source, tmp_path / "disk" / name)
    (tmp_path / "config.toml").write_text(source.config)
    options = [
        "--to",
        "toy_npz",
        "--out-dir",
        tmp_path / "out",
        "--config",
        tmp_path / "config.toml",
    ]
    done = home.lab.cli("export", tmp_path / "disk/named", *options, home=False)
    assert done.exit_code == 0, done.output
    paths = [path for (path,) in Lab(tmp_path / "out").sql("SELECT path FROM episodes")]
    assert len(paths) == EPISODES and all("/disk/named/" in path for path in paths)
