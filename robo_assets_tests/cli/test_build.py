import json
import os
import pty
import re
import shlex
import shutil
from contextlib import suppress

import dagster as dg
import pytest

from robo_assets.build.execution import scheduler
from robo_assets.config.loading import load_config
from robo_assets.defs.instance import open_instance
from robo_assets.records import hashing
from robo_assets_tests import recordings
from robo_assets_tests.lab import InlineEngine, Lab, tree

FOLD = "yor_patch_dataset/fold"


@pytest.fixture
def yor(lab):
    lab.configure(recordings.SMALL)
    recordings.yor(lab, "fold/ep_1", 1)
    return lab


@pytest.fixture
def no_workers(monkeypatch):
    """For tests of what a build says and records, which is the same wherever its units run."""
    monkeypatch.setattr(scheduler, "open_engine", lambda *given: InlineEngine())


def status(lab):
    rows = json.loads(lab.cli("status", "--format", "json").stdout)
    return {f"{row['asset']}/{row['partition']}": row for row in rows}


@pytest.mark.slow
def test_the_demo_needs_no_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    lab = Lab(tmp_path / "demo")
    demo = lab.spawn("demo", env={"PYTHONPATH": str(tmp_path)})
    errors = demo.communicate()[1]
    assert (demo.returncode, "torch" in errors.replace(str(tmp_path), "")) == (0, False), errors


def test_the_demo_refuses_a_home_with_other_recordings(yor):
    before = tree(yor.root)
    done = yor.cli("demo")
    assert (done.exit_code, tree(yor.root)) == (2, before)
    assert "holds recordings" in done.stderr


@pytest.mark.parametrize("command", ["build", "status", "ui", "verify", "sql 'SELECT 1'"])
def test_a_folder_that_is_no_home_is_left_untouched(tmp_path, command):
    done = Lab(tmp_path).cli(*shlex.split(command))
    assert (done.exit_code, os.listdir(tmp_path)) == (2, [])
    assert "is not a home" in done.stderr


def test_init_writes_a_config_whose_every_line_is_a_true_default(tmp_path):
    lab = Lab(tmp_path / "new")
    assert lab.cli("init").exit_code == 0
    untouched = load_config(lab.home)
    text = lab.home.config_file.read_text().split("## A set")[0]
    enabled, count = re.subn(r"(?m)^# (\w+ = [^…]*?)$", r"\1", text)
    lab.configure(enabled)
    assert untouched.general.version == 2
    assert count > 15 and load_config(lab.home) == untouched
    assert "Kept" in lab.cli("init").stdout and lab.home.config_file.read_text() == enabled
    done = lab.cli("build")
    assert (done.exit_code, "no recordings yet" in done.stdout) == (0, True)


@pytest.mark.usefixtures("no_workers")
def test_a_build_is_a_dagster_run_in_a_folder_that_the_config_chooses(yor, tmp_path):
    yor.configure(f"dagster_home = '{tmp_path / 'local disk'}'\n{recordings.SMALL}")
    assert yor.cli("build").exit_code == 0
    assert not (yor.home.records / "dagster").exists()
    with open_instance(load_config(yor.home)) as instance:
        (run,) = instance.get_runs()
        assert run.is_success and not instance.telemetry_enabled
        assert instance.get_materialized_partitions(dg.AssetKey("yor_patch_dataset")) == {"fold"}
    assert yor.sql("SELECT run_id FROM materializations") == [(run.run_id,)]


def test_dry_run_and_status_say_what_is_stale_and_why(yor):
    recordings.dataset(yor, "ada/blocks", 1)
    yor.build()
    before = tree(yor.out)
    recordings.yor(yor, "fold/ep_2", 2)
    recordings.dataset(yor, "ada/cups", 2)
    yor.configure("[yor]\nimg_size = 64")
    why = {name: (row["state"], row["why"]) for name, row in status(yor).items()}
    assert why == {
        FOLD: ("stale", "img_size 48 → 64; new: yor/fold/ep_2"),
        "lerobot_episodes/ada/blocks": ("fresh", ""),
        "lerobot_episodes/ada/cups": ("missing", "it has never been built"),
        "so100_index/all": ("stale", "lerobot_episodes must be built first"),
    }
    done = yor.cli("build", "yor_patch_dataset", "--dry-run")
    assert tree(yor.out) == before
    assert why[FOLD][1] in done.stdout
    writes, removes = map(
        float, re.search(r"write about (.*) kB and remove (.*) kB", done.stdout).groups()
    )
    yor.build()
    assert writes * 1000 == pytest.approx(sum(map(len, tree(yor.out / FOLD).values())), rel=0.1)
    old = sum(len(content) for name, content in before.items() if name.startswith(FOLD))
    assert removes * 1000 == pytest.approx(old, rel=0.01)


def test_dry_run_tells_what_follows_a_held_or_pruned_partition(lab):
    lab.configure(recordings.SMALL)
    recordings.campaign(lab)
    recordings.dataset(lab, "ada/blocks", 1)
    gone = recordings.dataset(lab, "ada/cups", 2)
    lab.build()
    shutil.rmtree(gone)
    lab.build()
    lab.configure(recordings.SMALL.replace("n_keep = 4", "n_keep = 2"))
    assert lab.status()["selection/default"] == "held"
    told = lab.cli("build", "--dry-run", "--prune").stdout
    assert "gen_shards" in told and "so100_index" in told


def test_dry_run_tells_of_files_that_are_in_the_way(yor):
    (yor.out / FOLD / "obses").mkdir(parents=True)
    (yor.out / FOLD / "obses/episode_00007.pth").write_bytes(bytes(5000))
    assert "would fail: out/yor" in yor.cli("build", "--dry-run").stdout
    assert "remove 5.0 kB" in yor.cli("build", "--dry-run", "--replace").stdout


def test_status_reads_no_recording_that_was_never_built(yor, monkeypatch):
    monkeypatch.delattr(hashing, "hash_file")
    assert status(yor)[FOLD]["state"] == "missing"


def test_a_setting_or_an_exclusion_that_names_nothing_is_told(yor):
    yor.build()
    yor.configure(recordings.SMALL.replace("[clips]", "[clips]\nraw = 'raw/kegrip'"))
    yor.home.exclusions_file.write_text("episode_id,reason\nyor/fold/ep_01,dark\n")
    for command in ("build", "status"):
        done = yor.cli(command)
        assert done.exit_code == 0
        assert "raw/kegrip: " in done.stderr and "yor/fold/ep_01" in done.stderr
    assert yor.cli("build", "--strict").exit_code == 1


def test_an_excluded_episode_that_returns_under_another_id_is_told_but_a_duplicate_is_not(yor):
    def told():
        yor.build()
        return re.findall(r"is used as (\S+)\. ", yor.cli("status").stderr)

    recordings.yor(yor, "fold/ep_2", 1)
    yor.home.exclusions_file.write_text("episode_id,reason\nyor/fold/ep_2,twice\n")
    assert told() == []
    yor.configure(recordings.SMALL + "[yor.variants.b]\nraw = 'raw/yor/fold'\ntask = 'fold'")
    assert told() == ["b:yor/ep_2"]
    (yor.raw / "yor/fold").rename(yor.raw / "yor/towel")
    assert told() == []
    assert yor.manifest("yor_patch_dataset", "towel").fingerprint.excluded == {
        "yor/towel/ep_2": "twice"
    }


@pytest.mark.usefixtures("no_workers")
def test_a_bad_episode_is_a_message_and_exit_0_but_strict_publishes_nothing(yor):
    recordings.yor(yor, "fold/ep_2", 2, broken=True)
    strict = yor.cli("build", "--strict")
    assert (strict.exit_code, tree(yor.out)) == (1, {})
    done = yor.cli("build")
    assert done.exit_code == 0 and "1 episode quarantined" in done.stdout
    assert re.search(
        r"error: raw/yor/fold/ep_2/odin.mp4: It ends at .* Copy the video", done.stderr
    )
    assert yor.cli("build", "--strict").exit_code == 1


def test_a_partition_with_nothing_usable_fails_alone_and_many_findings_are_one_line(yor):
    for number in range(12):
        recordings.yor(yor, f"wipe/ep_{number}", 2, broken=True)
    done = yor.cli("build")
    assert done.exit_code == 1 and "Traceback" not in done.stderr
    (line,) = [line for line in done.stderr.splitlines() if "frames_mismatch" in line]
    assert "11 more" in line
    assert {name: row["state"] for name, row in status(yor).items()} == {
        FOLD: "fresh",
        "yor_patch_dataset/wipe": "failed",
    }
    assert yor.sql("SELECT count(*) FROM episodes WHERE status = 'quarantined'") == [(12,)]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["yor_patch"], "Did you mean 'yor_patch_dataset'?"),
        (["--partition", "flod"], "Did you mean 'fold'?"),
        (["--partition", "flod", "--dry-run"], "Did you mean 'fold'?"),
        (["--workers", "0"], "--workers"),
    ],
)
def test_wrong_usage_exits_2_and_builds_nothing(yor, words, said):
    recordings.dataset(yor, "ada/blocks", 1)
    done = yor.cli("build", *words)
    assert (done.exit_code, tree(yor.out)) == (2, {})
    assert said in done.stderr


def test_a_partition_brings_its_upstream_and_nothing_else(lab):
    recordings.everything(lab)
    assert set(lab.build(keys=["fold"]).outcomes) == {FOLD}
    assert set(lab.build(keys=["all"]).outcomes) == {
        "lerobot_episodes/ada/blocks",
        "so100_index/all",
    }
    built = lab.build("gen_shards", keys=["Jar023"]).outcomes
    assert {name.split("/")[0] for name in built} == {"episode_times", "selection", "gen_shards"}


def test_odd_names_stay_text_from_the_folder_to_the_catalog(tmp_path):
    lab = Lab.create(tmp_path / "it's a [home] 100%")
    lab.configure(recordings.SMALL)
    tasks = ["a b", 'it\'s "x"', "[*]", "수건", "a:b|c...d", "$(reboot)", "x" * 230, "new\nline"]
    for task in tasks:
        recordings.yor(lab, f"{task}/ep_1", 1)
        recordings.png_episode(lab, f"{task}/{task}", 1)
        recordings.strip_task(lab, task, (1,))
        recordings.dataset(lab, task, 1)
    done = lab.cli("build")
    assert done.exit_code == 0, done.stderr
    assert sorted(os.listdir(lab.out / "yor_patch_dataset")) == sorted(tasks)
    assert sorted(os.listdir(lab.out / "frame_shards")) == sorted(tasks)
    query = "SELECT task, count(*) FROM episodes WHERE source != 'lerobot' GROUP BY 1"
    assert dict(lab.sql(query)) == dict.fromkeys(tasks, 3)
    assert set(lab.status().values()) == {"fresh"}
    assert set(lab.build(keys=["a:b|c...d"]).outcomes.values()) == {"fresh"}


def test_a_name_that_is_not_utf8_is_refused_by_name_in_every_pipeline(lab):
    recordings.everything(lab)
    name = os.fsdecode(b"caf\xe9")
    for source, good in (("yor", "fold"), ("keygrip", "grip"), ("lerobot", "ada")):
        shutil.copytree(lab.raw / source / good, lab.raw / source / name)
    shutil.copytree(lab.raw / "yor/fold/ep_1", lab.raw / f"yor/fold/ep_{name}")
    shutil.copy(lab.raw / "strips/push-0.png", lab.raw / f"strips/{name}-0.png")
    build = lab.build()
    assert build.outcomes[FOLD] == build.outcomes["so100_index/all"] == "built"
    sources = {finding.path.split("/")[1] for finding in build.found("name_not_utf8")}
    assert sources == {"yor", "keygrip", "lerobot", "strips"}
    assert lab.cli("status").exit_code == 0


def test_a_terminal_gets_progress_bars(yor):
    ours, theirs = pty.openpty()
    with yor.spawn("build", stderr=theirs, env={"TERM": "xterm"}) as build:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal says that its writer has gone
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert build.returncode == 0
    assert b"yor_patch_dataset" in shown and b"1/1" in shown


@pytest.mark.usefixtures("no_workers")
def test_a_build_tells_the_real_number_of_shards_and_of_a_leak_across_splits(lab):
    recordings.campaign(lab)
    recordings.strip_task(lab, "push", (2,))
    shutil.copytree(lab.raw / "strips", lab.root / "val")
    (lab.root / "val").rename(lab.raw / "strips/val")
    done = lab.cli("build")
    assert "gen holds 6 shards" in done.stdout
    assert "[split_leak]" in done.stderr and "split_leak" in lab.cli("status").stdout


def test_a_dataset_that_strict_keeps_back_stays_in_the_index_as_it_was(lab):
    folder = recordings.dataset(lab, "ada/blocks", 1)
    recordings.dataset(lab, "ada/cups", 2)
    lab.build()
    next(folder.rglob("*.mp4")).write_bytes(b"")
    outcomes = lab.build(strict=True).outcomes
    assert (outcomes["lerobot_episodes/ada/blocks"], outcomes["so100_index/all"]) == (
        "failed",
        "fresh",
    )
