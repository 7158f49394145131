import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from robo_assets.records.hashing import Hasher
from robo_assets.storage import disk
from robo_assets.storage.file_hash import hash_file
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab, tree


@pytest.fixture(scope="module")
def _built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("built") / "home")
    recordings.everything(lab)
    assert set(lab.build().outcomes.values()) == {"built"}
    return lab


@pytest.fixture
def built(_built, lab):
    _built.copy_to(lab).build()  # This notes the copy's paths and file stamps.
    return lab


def rebuilt(build):
    return {name for name, outcome in build.outcomes.items() if outcome != "fresh"}


def test_a_touch_rebuilds_nothing(built):
    for path in [*built.raw.rglob("*"), *built.out.rglob("*")]:
        os.utime(path)
    assert rebuilt(built.build()) == set()


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_home_rewrites_only_files_with_absolute_paths(built, tmp_path, carry):
    before = tree(built.out)
    options = {"copy_function": shutil.copyfile}  # new mtimes, as with cp -r
    other = Lab(carry(built.root, tmp_path / "elsewhere", **options))
    assert other.build().units_run == 0
    after = tree(other.out)
    assert {name for name in after if after[name] != before[name]} == {
        "mimicgen/selection.json",
        "mimicgen/render_plan.json",
    }
    assert str(other.root) in after["mimicgen/selection.json"].decode()


def test_an_edit_that_keeps_size_and_mtime_is_still_noticed(built):
    log = built.raw / "yor/fold/ep_1/robot_data.csv"
    status, lines = log.stat(), log.read_text().splitlines(keepends=True)
    digit = lines[1].rstrip()[-1]
    lines[1] = lines[1].rstrip()[:-1] + ("1" if digit != "1" else "2") + "\n"
    log.write_text("".join(lines))
    os.utime(log, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert rebuilt(built.build()) == {"yor_patch_dataset/fold"}


def test_a_new_episode_decodes_only_itself_even_when_it_renumbers_the_rest(built):
    obses = built.out / "yor_patch_dataset/fold/obses"
    inode = (obses / "episode_00001.pth").stat().st_ino
    recordings.yor(built, "fold/ep_2", 2)
    build = built.build()
    assert build.units_run == 1
    assert (obses / "episode_00002.pth").stat().st_ino == inode
    assert build.found("renumbered")[0].cause == "This build renumbered 1 episode."


def test_a_new_dataset_scans_only_itself(built):
    recordings.dataset(built, "grace/cups", 2)
    assert rebuilt(built.build()) == {"lerobot_episodes/grace/cups", "so100_index/all"}


def test_an_unchanged_result_stops_the_chain(built):
    built.configure(recordings.SMALL.replace("n_keep = 4", "n_keep = 40"))
    built.build()
    built.configure(recordings.SMALL.replace("n_keep = 4", "n_keep = 50"))
    assert rebuilt(built.build()) == {"selection/default"}


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"cut")])
def test_a_missing_or_cut_output_is_built_again_alone(built, harm):
    before = tree(built.out)
    harm(built.out / "yor_patch_dataset/fold/obses/episode_00001.pth")
    assert built.status()["yor_patch_dataset/fold"] == "stale"
    assert built.build().units_run == 1
    assert tree(built.out) == before


def test_force_reuses_nothing_and_leaves_dependencies_alone(built):
    build = built.build("gen_shards", force=True)
    assert {name.split("/")[0] for name in rebuilt(build)} == {"gen_shards"}
    assert build.units_run == len(list(built.out.rglob("demo.hdf5")))


def test_identical_episodes_each_get_their_file(built):
    recordings.yor(built, "fold/ep_4", 1)
    built.build()
    files = tree(built.out / "yor_patch_dataset/fold/obses")
    assert files["episode_00002.pth"] == files["episode_00000.pth"] != files["episode_00001.pth"]


def test_mending_a_file_lifts_its_quarantine(built):
    recordings.yor(built, "fold/ep_4", 4, broken=True)
    built.build()
    query = "SELECT status FROM episodes WHERE episode_id = 'yor/fold/ep_4'"
    assert built.sql(query) == [("quarantined",)]
    recordings.yor(built, "fold/ep_4", 4)
    built.build()
    assert built.sql(query) == [("ok",)]


def test_a_failure_is_forgotten_once_the_inputs_are_as_they_were(built):
    strip = built.raw / "strips/push-1.png"
    good = strip.read_bytes()
    strip.write_bytes(good[:100])
    assert built.build().outcomes["frame_shards/push"] == "failed"
    assert built.status()["frame_shards/push"] == "failed"
    strip.write_bytes(good)
    assert built.status()["frame_shards/push"] == "fresh"
    assert built.sql("SELECT count(*) FROM findings WHERE severity = 'error'") == [(0,)]


def test_an_index_tells_of_a_dataset_that_never_built_for_as_long_as_that_is_there(lab):
    recordings.dataset(lab, "ada/blocks", 1)
    lab.build()
    broken = recordings.dataset(lab, "ada/cups", 2)
    (broken / "meta/info.json").write_text("{")
    assert len(lab.build().found("dataset_left_out")) == 1
    shutil.rmtree(broken)
    assert not lab.build().found("dataset_left_out")


def test_a_refusal_for_another_file_replaces_the_old_one(lab):
    for number in (1, 2, 3):
        recordings.yor(lab, f"fold/ep_{number}", 1)
    lab.configure(recordings.SMALL)
    lab.build()
    for path in lab.raw.glob("yor/fold/ep_[12]/*"):
        path.unlink()
    lab.build()
    recordings.yor(lab, "fold/ep_1", 1)
    assert "fold/ep_2: It has become empty" in lab.cli("status").stdout


slots, seeds = st.integers(0, 2), st.integers(1, 3)
changes = st.one_of(
    st.tuples(st.just("yor"), st.sampled_from(["fold", "wipe"]), slots, seeds, st.booleans()),
    st.tuples(st.just("png"), st.sampled_from(["grip", "turn"]), slots, seeds),
    st.tuples(st.just("strips"), st.sampled_from(["push", "pull"]), st.lists(seeds, max_size=3)),
    st.tuples(st.just("dataset"), slots, seeds),
    st.tuples(st.just("delete"), st.integers(0, 50)),
    st.tuples(
        st.just("setting"),
        st.sampled_from(
            [
                ("img_size = 48", "img_size = 32"),
                ("clips_per_episode = 2", "clips_per_episode = 1"),
                ("shard_size = 4", "shard_size = 2"),
                ("n_keep = 4", "n_keep = 1"),
                ("n_conv_shards = 2", "n_conv_shards = 4"),
                ("[yor]", "[clips.variants.tiny]\nsize = 8\n[yor]"),
            ]
        ),
    ),
)


def apply(lab, change):
    match change:
        case "yor", task, slot, seed, broken:
            recordings.yor(lab, f"{task}/ep_{slot}", seed, broken=broken)
        case "png", task, slot, seed:
            recordings.png_episode(lab, f"{task}/{slot}", seed)
        case "strips", task, lengths:
            for path in (lab.raw / "strips").glob(f"{task}*"):
                path.unlink()
            if lengths:
                recordings.strip_task(lab, task, lengths)
        case "dataset", slot, seed:
            recordings.dataset(lab, f"ada/{slot}", seed)
        case "delete", choice:
            patterns = ("yor/*/*", "keygrip/*/*", "lerobot/*/*", "mimicgen/*_w*")
            folders = sorted(path for pattern in patterns for path in lab.raw.glob(pattern))
            if folders:
                shutil.rmtree(folders[choice % len(folders)])
        case "setting", (old, new):
            lab.configure(recordings.SMALL.replace(old, new))


def outputs(lab):
    """Without what only history tells: an episode's first name, and which of two is the copy."""
    files = tree(lab.out)
    for name in files:
        if name.startswith("lerobot_episodes/"):
            files[name] = pq.read_table(lab.out / name).drop_columns(["facts", "first_seen_as"])
    return files


@settings(max_examples=15, phases=[Phase.generate])  # shrinking a failure would take minutes
@given(rounds=st.lists(st.lists(changes, min_size=1, max_size=4), min_size=1, max_size=3))
def test_any_history_ends_in_the_outputs_of_a_build_from_scratch(rounds):
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab.create(Path(folder) / "home")
        recordings.everything(lab)
        for changes_of_round in rounds:
            lab.build()
            for change in changes_of_round:
                apply(lab, change)
        outcomes = lab.build(prune=True).outcomes
        # A partition that fails keeps its last good output, which a first build cannot have.
        failed = tuple(f"{name}/" for name, outcome in outcomes.items() if outcome == "failed")
        incremental = {k: v for k, v in outputs(lab).items() if not k.startswith(failed)}
        shutil.rmtree(lab.out)
        shutil.rmtree(lab.home.records)
        lab.build()
        assert incremental == outputs(lab)


def test_swapped_files_that_share_a_stamp_are_not_taken_for_each_other(lab, monkeypatch):
    def stat_without_times(path):
        status = os.stat(path)
        kept = {name: getattr(status, name) for name in ("st_size", "st_ino", "st_mode")}
        return SimpleNamespace(st_mtime_ns=0, st_ctime_ns=0, **kept)

    monkeypatch.setattr(disk, "os", SimpleNamespace(stat=stat_without_times))
    first, second = lab.raw / "a", lab.raw / "b"
    first.write_bytes(b"1")
    second.write_bytes(b"2")
    hasher = Hasher(lab.home, "clip_cache", "task", "raw")
    hasher.files([str(first)])
    second.replace(first)
    assert hasher.files([str(first)])[str(first)].hash == hash_file(first)
