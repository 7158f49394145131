import json
import os
import shutil

import h5py
import pytest

from robo_assets.records import hashing
from robo_assets.samples import mimicgen
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab, tree

CLIPS = ["--size", "16", "--num_frames", "2", "--clips-per-episode", "2"]


def convert(lab, *words):
    done = lab.cli("convert", *words, home=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def visible(folder):
    return {
        name: data for name, data in tree(folder).items() if not name.startswith(".robo-assets/")
    }


@pytest.mark.parametrize(
    ("words", "in_a_home"),
    [
        (
            "select --run-root {raw}/mimicgen --source {raw}/mimicgen/source.hdf5 --n-keep 4 "
            "--n_conv_shards 2 --out-dir",
            "mimicgen",
        ),
        (f"clips --data-root {{raw}}/keygrip {' '.join(CLIPS)} --cache-dir", "clip_cache"),
        ("yor --raw-root {raw}/yor/fold --img-size 48 --out-dir", "yor_patch_dataset/fold"),
        (
            "strips --filedir {raw}/strips --target_size 16 --shard-size 4 --num_workers 1 "
            "--outdir",
            "frame_shards",
        ),
        ("so100 --data-root {raw}/lerobot --where fps=30 --out-dir", "so100_index/all"),
    ],
)
def test_convert_writes_what_a_home_would_and_becomes_a_home(
    lab, tmp_path, monkeypatch, words, in_a_home
):
    monkeypatch.setattr(hashing, "_TRUST_AFTER_NS", 0)  # as old files, whose hashes are cached
    recordings.everything(lab)
    lab.build()
    out = tmp_path / "converted"
    command = [*words.format(raw=lab.raw).split(), out]
    convert(lab, *command, "--dry-run")
    assert not out.exists()
    convert(lab, *command)
    ours, expected = visible(out), tree(lab.out / in_a_home)
    assert ours.keys() == expected.keys()
    naming_episodes = ("index.json", ".hdf5", ".parquet")
    assert all(ours[name] == expected[name] for name in ours if not name.endswith(naming_episodes))
    assert "Nothing to build." in convert(lab, *command)
    as_home = Lab(out)
    assert set(as_home.status().values()) == {"fresh"}
    assert as_home.cli("verify").exit_code == 0
    assert as_home.sql("SELECT count(*) > 0 FROM lineage") == [(True,)]
    assert visible(out).keys() == expected.keys()


def test_moving_the_data_does_not_double_the_cache_but_a_second_root_adds_to_it(lab, tmp_path):
    recordings.png_episode(lab, "grip/a", 1)
    cache = tmp_path / "cache"
    convert(lab, "clips", "--data-root", lab.raw / "keygrip", "--cache-dir", cache, *CLIPS)
    first = visible(cache)
    moved = shutil.move(lab.raw / "keygrip", tmp_path / "moved")
    assert "Ran 0 units" in convert(
        lab, "clips", "--data-root", moved, "--cache-dir", cache, *CLIPS
    )
    assert visible(cache) == first
    recordings.png_episode(lab, "grip/a", 2)
    second = shutil.move(lab.raw / "keygrip", tmp_path / "second")
    convert(lab, "clips", "--data-root", second, "--cache-dir", cache, *CLIPS, "--prune")
    assert len(visible(cache)) == 4 and visible(cache).items() >= first.items()


def test_another_campaign_with_the_same_source_demos_is_not_the_first_one_moved(lab, tmp_path):
    def select(root):
        words = ["--run-root", root, "--source", root / "source.hdf5", "--out-dir", out]
        return lab.cli("convert", "select", *words, home=False)

    out, first = tmp_path / "out", lab.raw / "mimicgen"
    recordings.campaign(lab)
    assert select(first).exit_code == 0
    before = visible(out)
    shutil.rmtree(first)
    mimicgen.write_campaign(lab.raw / "second", workers=2, demos=3, frames=5)
    done = select(lab.raw / "second")
    assert (done.exit_code, visible(out)) == (1, before)


def test_an_output_folder_takes_no_settings_that_it_would_ignore(lab, tmp_path):
    recordings.strip_task(lab, "push", (1,))
    out = Lab(tmp_path / "shards")
    words = ["--filedir", lab.raw / "strips", "--outdir", out.root, "--target_size", "16"]
    convert(lab, "strips", *words, "--partition", "push")
    assert (out.cli("init").exit_code, out.raw.exists()) == (2, False)
    out.configure("[strips]\ntarget_size = 8")
    assert "give them to `convert`" in out.cli("status").stderr


def test_tasks_are_listed_as_the_script_lists_them_and_narrowing_deletes_nothing(lab, tmp_path):
    for task in "abc":
        recordings.strip_task(lab, task, (1,))
    common = ["strips", "--filedir", lab.raw / "strips", "--outdir", tmp_path / "shards"]
    convert(lab, *common, "--tasks", "a", "b", "--target_size", "16")
    assert {name[0] for name in visible(tmp_path / "shards")} == {"a", "b"}
    convert(lab, *common, "--target_size", "16", "--prune", "--tasks", "c")
    assert {name[0] for name in visible(tmp_path / "shards")} == {"a", "b", "c"}


def test_select_reads_the_scripts_variables_and_may_write_into_the_run_root(lab, monkeypatch):
    recordings.campaign(lab)
    root = lab.raw / "mimicgen"
    monkeypatch.setenv("N_KEEP", "3")
    convert(lab, "select", "--run-root", root, "--source", root / "source.hdf5", "--out-dir", root)
    assert len(json.loads((root / "selection.json").read_text())) == 3


def test_with_a_home_the_records_go_there(lab, tmp_path):
    task = shutil.move(recordings.yor(lab, "fold/ep_1", 1).parent, tmp_path / "fold")
    convert(lab, "yor", "--raw-root", task, "--out-dir", tmp_path / "out", "--home", lab.root)
    assert ".robo-assets" not in os.listdir(tmp_path / "out")
    assert lab.status() == {"yor_patch_dataset/convert:fold": "fresh"}


@pytest.mark.parametrize(
    ("words", "exit_code", "said"),
    [
        (["yor", "--stride", "0", "--raw-root"], 2, "stride = 0"),
        (["yor", "--img_size", "-5", "--raw-root"], 2, "img_size = -5"),
        (["so100", "--data-root"], 1, "holds no recordings"),
    ],
)
def test_a_wrong_command_creates_nothing(lab, tmp_path, words, exit_code, said):
    done = lab.cli("convert", *words, lab.raw, "--out-dir", tmp_path / "out", home=False)
    assert (done.exit_code, (tmp_path / "out").exists()) == (exit_code, False)
    assert said in done.stderr


def test_a_config_file_gives_settings_that_have_no_flag_and_yields_to_flags(lab, tmp_path):
    log = recordings.yor(lab, "fold/ep_1", 1) / "robot_data.csv"
    log.write_text(log.read_text().replace("lift", "other"))
    file, out = tmp_path / "more.toml", tmp_path / "out"
    words = ["yor", "--raw-root", lab.raw / "yor/fold", "--out-dir", out, "--img-size", 48]
    assert lab.cli("convert", *words, home=False).exit_code == 1
    for text, said in (('[yor]\nout = "elsewhere"', "sets out itself"), ("[clips]", "not [clips]")):
        file.write_text(text)
        assert said in lab.cli("convert", *words, "--config", file, home=False).stderr
    file.write_text('[yor]\nzero_columns = ["lift"]\nstride = 2\nimg_size = 64')
    convert(lab, *words, "--config", file)
    meta = json.loads((out / "meta.json").read_text())
    assert (meta["stride"], meta["img_size"]) == (2, 48)


def test_a_named_task_without_strips_fails_the_command(lab, tmp_path):
    recordings.strip_task(lab, "a", (1,))
    words = ["strips", "--filedir", lab.raw / "strips", "--outdir", tmp_path / "shards"]
    done = lab.cli("convert", *words, "--tasks", "a", "b", home=False)
    assert (done.exit_code, "[task_without_strips]" in done.stderr) == (1, True)


def test_a_campaign_with_no_success_yet_fails_the_command(lab, campaign, tmp_path):
    mimicgen.SampleWorker(campaign.root, "nat_teapot_6_w0").start()
    idle = mimicgen.SampleWorker(campaign.root, "nat_teapot_6_w1")
    idle.start()
    idle.merge(mimicgen.START)
    campaign.tsv.touch()
    words = ["select", "--run-root", campaign.root, "--source", campaign.source]
    done = lab.cli("convert", *words, "--out-dir", tmp_path / "out", home=False)
    assert (done.exit_code, "It gave no episode" in done.stderr) == (1, True)
    watched = Lab(tmp_path / "out").cli("watch", "--once")
    assert "nat_teapot_6_w0: running" in watched.stdout


def test_no_name_in_a_recording_leads_a_write_out_of_the_folder(lab, campaign):
    for task in ("..", "../..", "a/.."):
        recordings.strip_task(lab, task.replace("/", "\\"), (1,))
    recordings.strip_task(lab, "%2E%2E", (1,))
    campaign.finished("nat_.._w0", [1], picture_size=48)
    with h5py.File(campaign.source, "a") as file:
        objects = [{"name": "obj", "info": {"cat": "x/../../../../escaped"}}]
        file["data/demo_0"].attrs["ep_meta"] = json.dumps({"object_cfgs": objects})
    lab.configure("[mimicgen]\npreviews = true\n[strips]\ntarget_size = 8")
    before = tree(lab.root.parent).keys()
    assert set(lab.build().outcomes.values()) == {"built"}
    folders = ("out/mimicgen/", "out/frame_shards/", ".robo-assets/")
    written = {name.removeprefix("home/") for name in tree(lab.root.parent).keys() - before}
    assert [name for name in written if not name.startswith(folders)] == []
    assert "out/mimicgen/previews/ep0_x_.._.._.._.._escaped_...mp4" in written
