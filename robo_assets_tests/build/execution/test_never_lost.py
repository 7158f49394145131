"""Raw data, users' files and the outputs of inputs that went away are never harmed."""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab, tree

FOLD = "yor_patch_dataset/fold"


@pytest.fixture
def yor(lab):
    lab.configure("[yor]\nimg_size = 48\n")
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.yor(lab, "fold/ep_3", 3)
    return lab


def served(lab):
    return json.loads((lab.out / FOLD / "meta.json").read_text())["episodes"]


def put(path, content=b"mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_raw_data_is_only_read(lab):
    recordings.everything(lab)

    def stamps():
        return {path: path.stat().st_ctime_ns for path in [lab.raw, *lab.raw.rglob("*")]}

    before = stamps()
    lab.build()
    lab.build(force=True, replace=True, prune=True)
    assert stamps() == before


@pytest.mark.parametrize(
    ("partition", "name"),
    [
        (FOLD, f"{FOLD}/meta.json"),
        (FOLD, f"{FOLD}/obses/episode_00007.pth"),
        ("frame_shards/push", "frame_shards/push/push_shard0009.pt"),
        ("selection/default", "mimicgen/selection.json"),
        ("gen_shards/Jar023", "mimicgen/gen/shard_07/a/a_gen/demo.hdf5"),
        ("so100_index/all", "so100_index/all/stats.json"),
    ],
)
def test_a_file_that_we_did_not_write_fails_its_partition_until_replace(lab, partition, name):
    recordings.everything(lab)
    theirs = put(lab.out / name)
    build = lab.build()
    assert build.outcomes[partition] == "failed"
    assert build.outcomes["clip_cache/grip"] == "built"
    refusal = build.found("foreign_file")[0]
    assert refusal.path == f"out/{name}" and "--replace" in refusal.remedy
    assert theirs.read_bytes() == b"mine"
    assert lab.build(replace=True).outcomes[partition] == "built"
    assert not theirs.exists() or theirs.read_bytes() != b"mine"


def test_users_files_in_output_folders_outlive_rebuilds_and_pruning(lab):
    recordings.everything(lab)
    names = [f"{FOLD}/obses/notes.txt", "clip_cache/mine.pt", "mimicgen/gen/shard_00/log.txt"]
    for name in names:
        put(lab.out / name)
    lab.build()
    lab.build(force=True, replace=True)
    shutil.rmtree(lab.raw)
    assert set(lab.build(prune=True).outcomes.values()) == {"removed"}
    assert tree(lab.out) == dict.fromkeys(names, b"mine")


def test_an_output_that_someone_rewrote_is_set_aside_not_lost(yor):
    yor.build()
    put(yor.out / FOLD / "meta.json")
    (note,) = yor.build().found("output_changed")
    kept = note.remedy.removeprefix("The changed file is kept as ").removesuffix(".")
    assert (yor.root / kept).read_bytes() == b"mine"
    assert served(yor) == ["ep_1", "ep_3"]


def test_an_output_folder_may_be_a_link_to_another_disk(yor):
    other_disk = "/dev/shm" if os.path.isdir("/dev/shm") else None
    with tempfile.TemporaryDirectory(dir=other_disk) as target:
        (yor.out / FOLD).parent.mkdir(parents=True)
        (yor.out / FOLD).symlink_to(target)
        yor.build()
        recordings.yor(yor, "fold/ep_2", 2)
        assert yor.build().units_run == 1
        assert (yor.out / FOLD).is_symlink()
        assert sorted(os.listdir(target)) == [
            "actions.pth",
            "meta.json",
            "obses",
            "seq_lengths.pkl",
        ]


def test_an_output_folder_may_be_the_raw_folder(lab):
    recordings.everything(lab)
    toml = recordings.SMALL + "[so100]\nout = 'raw/lerobot'\n"
    for table, source in (("yor",) * 2, ("clips", "keygrip"), ("strips",) * 2, ("mimicgen",) * 2):
        toml = toml.replace(f"[{table}]", f"[{table}]\nout = 'raw/{source}'")
    lab.configure(toml)
    before = tree(lab.raw)
    assert set(lab.build().outcomes.values()) == {"built"}
    assert set(lab.build(prune=True).outcomes.values()) == {"fresh"}
    assert tree(lab.raw).items() >= before.items()


def test_narrowing_never_deletes(lab):
    recordings.everything(lab)
    recordings.png_episode(lab, "grip/b", 2)
    recordings.png_episode(lab, "turn/a", 3)
    recordings.strip_task(lab, "pull", (2,))
    lab.build()
    before = tree(lab.out)
    lab.build("frame_shards", keys=["pull"], force=True, prune=True)
    narrowed = recordings.SMALL.replace("[clips]", "[clips]\nmax_episodes = 1")
    lab.configure(narrowed.replace("[strips]", "[strips]\ntasks = ['pull']"))
    lab.build(prune=True)
    assert tree(lab.out) == before


def test_two_raw_roots_that_share_an_output_folder_leave_each_other_alone(lab):
    recordings.png_episode(lab, "grip/a", 1)
    (lab.raw / "keygrip").rename(lab.raw / "second")
    recordings.png_episode(lab, "grip/a", 2)
    variant = "[clips.variants.b]\nraw = 'raw/second'\nout = 'out/clip_cache'\n"
    lab.configure(recordings.SMALL + variant)
    lab.build()
    assert len(tree(lab.out)) == 4
    shutil.rmtree(lab.raw / "second")
    lab.build(prune=True)
    assert {f"out/{name}" for name in tree(lab.out)} == {
        output.file.path for output in lab.manifest("clip_cache", "grip").files
    }


def test_not_even_replace_takes_another_partitions_files(yor):
    yor.build()
    before = tree(yor.out)
    variant = "[yor.variants.b]\nstride = 1\nout = 'out/yor_patch_dataset'"
    yor.configure(f"[yor]\nimg_size = 48\n{variant}")
    (refusal,) = yor.build(replace=True).found("foreign_file")
    assert refusal.cause == "It belongs to yor_patch_dataset fold."
    assert tree(yor.out) == before


@pytest.mark.parametrize("seed", [1, 2])
def test_files_that_another_partition_wrote_in_place_of_deleted_ones_stay_its_own(lab, seed):
    recordings.yor(lab, "fold/ep_1", seed)
    (lab.raw / "yor").rename(lab.raw / "second")
    recordings.yor(lab, "fold/ep_1", 1)
    variant = "[yor.variants.b]\nraw = 'raw/second'\nout = 'out/yor_patch_dataset'"
    lab.configure(f"[yor]\nimg_size = 48\n{variant}")
    lab.build(keys=["fold"])
    shutil.rmtree(lab.out)
    lab.build(keys=["b:fold"])
    theirs = tree(lab.out)
    lab.build()
    assert tree(lab.out) == theirs
    shutil.rmtree(lab.raw / "yor")
    assert lab.build(prune=True).outcomes[FOLD] == "removed"
    assert tree(lab.out) == theirs


def test_shards_in_the_old_folder_stay_whole_when_out_moves_and_a_target_goes(lab):
    recordings.campaign(lab)
    lab.build()
    before = tree(lab.out)
    lab.configure("[mimicgen]\nout = 'big'\nn_keep = 1")
    assert "removed" in lab.build().outcomes.values()
    assert tree(lab.out) == before


def test_an_exclusion_does_not_withdraw_a_dataset_whose_other_episodes_broke(yor):
    yor.home.exclusions_file.write_text("episode_id,reason\nyor/fold/ep_1,dark\n")
    yor.build()
    recordings.yor(yor, "fold/ep_3", 3, broken=True)
    assert yor.build().outcomes == {FOLD: "failed"}
    assert served(yor) == ["ep_3"]


def test_pointing_out_elsewhere_and_back_loses_nothing_and_decodes_nothing(yor):
    yor.build()
    before = tree(yor.out)
    yor.configure("[yor]\nimg_size = 48\nout = 'big'")
    build = yor.build()
    assert (build.units_run, len(build.found("output_moved"))) == (0, 1)
    assert tree(yor.out) == before
    assert tree(yor.root / "big") == tree(yor.out / "yor_patch_dataset")
    yor.configure("[yor]\nimg_size = 48")
    assert yor.build().outcomes == {FOLD: "built"}
    assert tree(yor.out) == before


def deleted(raw):
    shutil.rmtree(raw)


def emptied(raw):
    for path in raw.rglob("*"):
        if path.is_file():
            path.unlink()


def mount_point_left(raw):
    for folder in raw.iterdir():
        shutil.rmtree(folder)
        folder.mkdir()


def dangling(depth):
    def lose(raw):
        for path in list(raw.glob("/".join("*" * depth))):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            path.symlink_to(raw / "no such mount")
        emptied(raw)

    return lose


@pytest.mark.parametrize("lose", [deleted, emptied, mount_point_left, *map(dangling, (1, 2, 3))])
def test_outputs_of_lost_inputs_stay_as_orphans_until_prune(lab, tmp_path, lose):
    recordings.everything(lab)
    built = set(lab.build().outcomes)
    before = tree(lab.out)
    shutil.copytree(lab.raw, tmp_path / "backup")
    lose(lab.raw)
    lab.configure("settle_seconds = 0\n" + recordings.SMALL)
    lab.build(automatic=True)
    outcomes = lab.build().outcomes
    assert {name: outcomes[name] for name in built} == dict.fromkeys(built, "orphaned")
    assert tree(lab.out) == before

    lost = lab.raw.rename(tmp_path / "lost") if lab.raw.exists() else None
    (tmp_path / "backup").rename(lab.raw)
    assert lab.build().units_run == 0
    shutil.rmtree(lab.raw)
    if lost:
        lost.rename(lab.raw)
    lab.build(prune=True)
    # Emptied workers look like workers that have just started: their selection is empty.
    assert set(tree(lab.out).values()) <= {b"[]"}
    assert lab.sql("SELECT count(*) FROM lineage") == [(0,)]


def test_recordings_that_may_not_be_read_are_not_gone_so_prune_spares_them(lab, monkeypatch):
    recordings.everything(lab)
    built = set(lab.build().outcomes)
    before = tree(lab.out)

    def denied(call):  # as chmod would, were the tests never run by root
        def guarded(path, *arguments, **options):
            if str(path).startswith(f"{lab.raw}/"):
                raise PermissionError(13, "Permission denied", str(path))
            return call(path, *arguments, **options)

        return guarded

    for name in ("stat", "scandir"):
        monkeypatch.setattr(os, name, denied(getattr(os, name)))
    outcomes = lab.build(prune=True).outcomes
    assert {outcomes[name] for name in built if not name.startswith(("render", "gen"))} == {
        "failed",
        "blocked",
    }
    assert tree(lab.out) == before


def test_a_mount_that_held_some_episodes_does_not_shrink_the_dataset(yor, tmp_path):
    episode = yor.raw / "yor/fold/ep_3"
    episode.symlink_to(episode.rename(tmp_path / "mounted"))
    yor.build()
    shutil.rmtree(tmp_path / "mounted")
    build = yor.build()
    assert build.outcomes == {FOLD: "failed"}
    assert build.found("input_unreachable")[0].path == "raw/yor/fold/ep_3"
    assert served(yor) == ["ep_1", "ep_3"]
    yor.build(prune=True)
    assert served(yor) == ["ep_1"]


def test_a_variant_that_leaves_the_config_is_orphaned(yor):
    yor.configure("[yor]\nimg_size = 48\n[yor.variants.b]\nstride = 1")
    yor.build()
    yor.configure("[yor]\nimg_size = 48\n")
    assert yor.status() == {FOLD: "fresh", "yor_patch_dataset/b:fold": "orphaned"}


def test_files_honour_umask_and_setgid(lab):
    groups = [5678] if os.geteuid() == 0 else [g for g in os.getgroups() if g != os.getegid()]
    if not groups:
        pytest.skip("needs a second group")
    recordings.everything(lab)
    lab.out.mkdir()
    os.chown(lab.out, -1, groups[0])
    lab.out.chmod(0o2775)
    before = os.umask(0o002)
    try:
        lab.build()
    finally:
        os.umask(before)
    for path in lab.out.rglob("*"):
        mode = 0o2775 if path.is_dir() else 0o664
        assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (mode, groups[0]), path


AS_ANOTHER_ACCOUNT = """
import ctypes, os, sys
# Keep only the right to read anything, as Python itself may be installed in root's folder.
libc, read_search = ctypes.CDLL(None), 2
libc.prctl(8, 1, 0, 0, 0)
os.setgroups([]); os.setgid(int(sys.argv[2])); os.setuid(int(sys.argv[1])); os.umask(0o002)
libc.capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)(*[1 << read_search] * 3))
libc.prctl(47, 2, read_search, 0, 0)
os.execv(sys.executable, [sys.executable, "-m", "robo_assets", *sys.argv[3:]])
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other accounts")
def test_a_second_account_builds_and_a_third_queries_without_write_access():
    def run(user, group, *words):
        command = [sys.executable, "-c", AS_ANOTHER_ACCOUNT, str(user), str(group), *words]
        environment = os.environ | {"ROBO_ASSETS_HOME": str(lab.root), "HOME": folder}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        lab = Lab.create(Path(folder) / "home")
        os.chown(lab.root, 0, 5678)
        lab.root.chmod(0o2775)
        lab.configure("[yor]\nimg_size = 48\n")
        recordings.yor(lab, "fold/ep_3", 3)
        run(4001, 5678, "build")
        recordings.yor(lab, "fold/ep_1", 1)
        assert "Ran 1 unit" in run(4002, 5678, "build")
        assert served(lab) == ["ep_1", "ep_3"]
        query = "SELECT count(*) AS n FROM episodes"
        assert json.loads(run(4003, 9999, "sql", query, "--format", "json")) == [{"n": 2}]
        assert "fresh" in run(4003, 9999, "status")
