import json
import re
import shlex
import shutil

import pytest

from robo_assets.samples.hdf5 import write_aloha
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests import recordings
from robo_assets_tests.exported import Exported
from robo_assets_tests.lab import tree


@pytest.fixture
def export(lab, tmp_path):
    def export(*words, to="lerobot_v3", out=tmp_path / "merged", exit_code=0):
        done = lab.cli("export", *words, "--to", to, "--out-dir", out, "--workers", 1, home=False)
        assert done.exit_code == exit_code, done.stdout + done.stderr
        return done

    return export


@pytest.fixture
def two(tmp_path):
    first = SampleDataset(lengths=(4, 6), cameras=("top", "wrist")).write(tmp_path / "in/ada/pick")
    second = SampleDataset(version="v3.0", lengths=(8,), cameras=("front",), seed=5)
    return first, second.write(tmp_path / "in/grace/lift")


@pytest.mark.dagster
def test_datasets_are_merged_traced_and_curated_without_a_home(lab, export, two, tmp_path):
    out, raw = tmp_path / "merged", tree(tmp_path / "in")
    assert "--camera scene=top,front" in export(*two, exit_code=1).stderr
    assert "3 copied" in export(*two, "--camera", "scene=top,front").stdout
    assert Exported(out).shown(2, "scene") == list(range(8))
    assert sorted(path.name for path in out.glob("[!.]*")) == [
        "README.md",
        "data",
        "meta",
        "videos",
    ]
    video, _ = Exported(out).video(1, "scene")
    why = lab.cli("why", video, "--frame", 6, "--format", "json", "--home", out)
    assert json.loads(why.stdout)[0]["episode_id"] == "lerobot/pick#1"
    states = json.loads(lab.cli("status", "--format", "json", "--home", out).stdout)
    assert {row["state"] for row in states} == {"fresh"}

    lab.cli("exclude", "lerobot/pick#0", "--reason", "dropped", "--home", out)
    export(*two, "--camera", "scene=top,front")
    assert Exported(out).sources == ["lerobot/pick#1", "lerobot/lift#0"]
    assert "Nothing to build" in export(*two, "--camera", "scene=top,front").stdout
    assert "holds a lerobot_v3 export" in export(two[1], to="lerobot_v21", exit_code=2).stderr
    export(two[1])
    assert Exported(out).sources == ["lerobot/lift#0"]
    assert len(list(out.glob("videos/**/*.mp4"))) == 1
    assert tree(tmp_path / "in") == raw


def test_flags_and_a_config_file_set_the_set(export, two, tmp_path):
    (config := tmp_path / "more.toml").write_text('[sets.mine]\nfps = 10\ncodec = "h264"')
    flags = ["--where", "num_frames = 6", "--size", "24x32", "--fps", 15, "--config", config]
    assert "2 encoded (size)" in export(two[0], *flags, to="lerobot_v21").stdout
    exported = Exported(tmp_path / "merged")
    assert (exported.column("source.step"), exported.info["fps"]) == ([0, 2, 4], 15)


@pytest.fixture
def six(tmp_path):
    return SampleDataset(lengths=(2,) * 6, cameras=("top",)).write(tmp_path / "pick")


def test_the_held_out_share_comes_and_goes_beside_the_dataset(lab, export, six, tmp_path):
    out, held_out = tmp_path / "merged", tmp_path / "merged_validation"
    export(six)
    whole = _dataset_files(out)
    assert "were left" not in export(six, "--validation-share", 0.5).stdout
    shares = [Exported(folder).sources for folder in (out, held_out)]
    assert all(shares) and sum(map(len, shares)) == 6
    assert lab.cli("verify", "--home", out).exit_code == 0
    before = _dataset_files(out)
    refusal = export(six, exit_code=1).stderr
    assert "To keep them out: --validation-share 0.5." in refusal
    assert _dataset_files(out) == before
    export(six, "--validation-share", 0)
    assert (_dataset_files(out), held_out.exists()) == (whole, False)


def test_a_copy_of_an_export_leaves_the_originals_held_out_share_alone(export, six, tmp_path):
    export(six, "--validation-share", 0.5)
    held_out = tree(tmp_path / "merged_validation")
    shutil.copytree(tmp_path / "merged", tmp_path / "copy")
    done = export(six, "--validation-share", 0.5, out=tmp_path / "copy")
    assert "They belong to the original." in done.output and "Delete" not in done.output
    assert tree(tmp_path / "copy_validation") == tree(tmp_path / "merged_validation") == held_out


def _dataset_files(root):
    return {name: file for name, file in tree(root).items() if ".robo-assets" not in str(name)}


@pytest.mark.dagster
def test_a_dry_run_and_a_refusal_write_nothing(lab, export, two, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    assert "lerobot_episodes" in export(two[0], "--dry-run").stdout
    assert "lie in one another" in export(two[0], out=two[0] / "out", exit_code=2).stderr
    assert "is a home" in export(two[0], out=lab.root, exit_code=2).stderr
    assert "holds no recordings" in export(two[0], lab.raw, exit_code=1).stderr
    assert "240x320" in export(two[0], "--size", "big", exit_code=2).stderr
    deep = tmp_path / "new/merged"
    refusal = export(*two, "--validation-share", 0.5, out=deep, exit_code=1).output
    assert "[set_mixed]" in refusal and "robo-assets findings" not in refusal
    assert sorted(tmp_path.rglob("*")) == before


def test_every_folder_that_is_missing_or_empty_is_named_at_once(export, tmp_path):
    for name in ("ada/pick", "grace"):
        (tmp_path / name).mkdir(parents=True)
    refusal = export(tmp_path / "Ada/pick", tmp_path / "zoe", exit_code=2).stderr
    assert f"Did you mean '{tmp_path}/ada/pick'? Path '{tmp_path}/zoe' does not exist.\n" in refusal
    refusal = export(tmp_path / "ada", tmp_path / "grace", exit_code=1).stderr
    assert f"ada: It holds no recordings. Nor does {tmp_path}/grace." in refusal


def test_another_dataset_in_the_output_folder_is_never_overwritten(export, two):
    before = tree(two[1])
    assert "[foreign_file]" in export(two[0], out=two[1], exit_code=1).stderr
    assert tree(two[1]) == before


def test_each_folders_kind_is_told_by_itself(lab, export, tmp_path):
    aloha = write_aloha(tmp_path / "runs/fold/episode_0.hdf5", cameras=("cam_high",)).parent
    assert "--task" in export(aloha, exit_code=1).stderr
    export(aloha, "--task", "Fold the towel.")
    assert Exported(tmp_path / "merged").shown(0, "cam_high") == list(range(12))
    export(recordings.yor(lab, "wipe/ep_1", 1).parent)
    exported = Exported(tmp_path / "merged")
    assert (exported.sources, "observation.state" in exported.rows[0]) == (["yor/wipe/ep_1"], False)


def test_an_exclusion_outlasts_a_further_folder_that_holds_a_copy(lab, export, two, tmp_path):
    export(two[0])
    lab.cli("exclude", "lerobot/pick#1", "--reason", "a face", "--home", tmp_path / "merged")
    done = export(two[0], shutil.copytree(two[0], tmp_path / "in/eve/mirror"))
    assert "lerobot/pick#1" not in Exported(tmp_path / "merged").sources
    assert "lerobot/mirror#1 (as lerobot/pick#1)" in done.stderr


def test_a_backup_is_exported_only_if_it_is_named_without_its_dataset(export, two, tmp_path):
    backup = shutil.copytree(two[0], two[0].with_name("pick_old"))
    assert "[dataset_backup]" in export(two[0], backup).stderr
    assert Exported(tmp_path / "merged").sources == ["lerobot/pick#0", "lerobot/pick#1"]
    export(backup)
    assert Exported(tmp_path / "merged").sources[0] == "lerobot/pick_old#0"


@pytest.mark.parametrize(
    ("kind", "first", "then", "name", "now"),
    [("lerobot", "in/ada", "in", "", "ada/"), ("hdf5", "in", "in/ada", "ada/", "")],
)
def test_an_exclusion_outlasts_a_higher_or_lower_folder(
    lab, export, tmp_path, first, then, name, now, kind
):
    if kind == "lerobot":
        SampleDataset(lengths=(4, 6)).write(tmp_path / "in/ada/pick")
        kept, excluded = "pick#0", "pick#1"
    else:
        kept, excluded = "pick/episode_0.hdf5", "pick/episode_1.hdf5"
        for seed, file in enumerate((kept, excluded)):
            write_aloha(tmp_path / "in/ada" / file, cameras=["top"], seed=seed)
    out = tmp_path / "merged"
    export(tmp_path / first, "--task", "Pick.")
    lab.cli("exclude", f"{kind}/{name}{excluded}", "--reason", "a face", "--home", out)
    assert "gone" not in export(tmp_path / then, "--task", "Pick.").stderr
    assert Exported(out).sources == [f"{kind}/{now}{kept}"]


def test_settings_that_would_do_nothing_are_told_of(export, tmp_path):
    write_aloha(tmp_path / "in/episode_0.hdf5", cameras=["top"])
    words = tmp_path / "in", "--task", "Pick.", "--config", (config := tmp_path / "more.toml")
    config.write_text("[so100]\nfps = 10")
    assert "[so100] fps has no effect" in export(*words, exit_code=2).stderr
    config.write_text('[hdf5.files."typo"]\nfps = 10')
    assert "[glob_unmatched]" in export(*words).stderr


def test_an_export_that_is_the_only_copy_is_kept_until_prune(export, two, tmp_path):
    out = tmp_path / "merged"
    export(two[0])
    before = _dataset_files(out)
    shutil.rmtree(two[0])
    assert "only copy of 2 episodes: lerobot/pick#0" in export(two[1], exit_code=1).stderr
    assert _dataset_files(out) == before
    assert "1 episode came, 2 went and 0 stayed" in export(two[1], "--prune").stderr


def test_a_failed_export_leaves_build_to_the_last_good_one(lab, export, two, tmp_path):
    out = tmp_path / "merged"
    export(two[0])
    before = _dataset_files(out)
    aloha = write_aloha(tmp_path / "runs/fold/episode_0.hdf5", cameras=("top",)).parent
    export(*two, aloha, exit_code=1)
    assert lab.cli("build", "--home", out).exit_code == 0
    assert _dataset_files(out) == before


def test_a_named_folder_that_gives_nothing_fails_the_command(export, two, tmp_path):
    cameras = "--camera", "scene=top,front"
    assert (
        "grace/lift: It gives the export no episode"
        in export(*two, "--camera", "top", exit_code=1).stderr
    )
    export(*two, *cameras, "--where", "dataset = 'pick'")
    shutil.rmtree(two[1] / "data")
    assert "[input_unused]" in export(*two, *cameras, out=tmp_path / "other", exit_code=1).stderr


def test_advised_commands_name_the_home(lab, export, tmp_path):
    aloha = write_aloha(tmp_path / "runs/fold/episode_0.hdf5", cameras=("top",)).parent
    done = export(aloha, "--task", "Fold.", out=tmp_path / "Ada's export")
    [advice] = set(re.findall(r"`robo-assets (findings.*?)`", done.output))
    assert "[task_given]" in lab.cli(*shlex.split(advice), home=False).stdout


def test_no_camera_name_leads_out_of_the_folder(export, tmp_path):
    dataset = SampleDataset(lengths=(2,) * 3, cameras=("top",)).write(tmp_path / "in/pick")
    name, info = "x/../../../escaped", dataset / "meta/info.json"
    info.write_text(info.read_text().replace("images.top", f"images.{name}"))
    videos = dataset / "videos/chunk-000"
    (videos / "observation.images.top").rename(dataset / "escaped")
    (videos / "observation.images.x").mkdir()
    out = tmp_path / "exports/merged"
    refusal = export(dataset, "--validation-share", 0.01, out=out, exit_code=1).stderr
    assert not out.parent.exists()
    export(dataset, *shlex.split(re.search(r"--camera \S+(?=\.)", refusal)[0]), out=out)
    assert Exported(out).shown(1, "scene") == [2, 3]


def test_files_of_the_same_size_and_a_camera_less_are_losses_too(export, two, tmp_path):
    path = tmp_path / "runs/fold/episode_0.hdf5"
    words = write_aloha(path, cameras=("top", "angle")).parent, "--task", "Fold."
    export(*words)
    write_aloha(path, cameras=("top", "angle"), seed=3)
    assert "[export_only_copy]" in export(two[0], exit_code=1).stderr
    write_aloha(path, cameras=("top",))
    assert "[export_only_copy]" in export(*words, exit_code=1).stderr
    assert "no longer has the cameras angle" in export(*words, "--prune").stderr


def test_the_set_of_a_refused_export_is_never_exported_later(export, six, tmp_path):
    export(six, "--validation-share", 0.5)
    export(six, exit_code=1)
    (config := tmp_path / "less.toml").write_text("[sets.mine]\nvalidation_share = 0.1")
    assert "--validation-share 0.5." in export(six, "--config", config, exit_code=2).stderr
    shutil.rmtree(six / "videos")
    refusal = export(six, "--validation-share", 0.5, exit_code=1).stderr
    assert "[input_unreachable]" in refusal and "[held_out_moves]" not in refusal


def test_an_unknown_format_gets_the_nearest_one(lab, export, two, tmp_path):
    refusal = export(two[0], to="lerobot_v2", exit_code=2).stderr
    assert "--to: There is no export 'lerobot_v2'. Did you mean 'lerobot_v21'?" in refusal
    assert not (tmp_path / "merged").exists()
    for heading in ("sets.s", "sets.s.variants.small"):
        lab.configure(f'[{heading}]\nexport = ["lerobot3"]')
        refusal = lab.cli("build").stderr
        assert f"[{heading}]: There is no export 'lerobot3'. Did you mean 'lerobot_v3'?" in refusal


def test_a_first_export_keeps_its_records_where_an_episode_can_be_excluded(lab, export, tmp_path):
    dataset = SampleDataset(lengths=(4, 4), cameras=("top",)).write(tmp_path / "pick")
    (config := tmp_path / "av1.toml").write_text('[sets.export]\ncodec = "av1"')
    refusal = export(dataset, "--size", "8x8", "--config", config, exit_code=1).stderr
    advice = re.search(r"`robo-assets (exclude.*?)`", refusal)[1]
    assert lab.cli(*shlex.split(advice), home=False).exit_code == 0
    export(dataset)
    assert Exported(tmp_path / "merged").sources == ["lerobot/pick#1"]
