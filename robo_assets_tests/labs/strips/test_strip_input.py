import os
import shutil

import numpy as np
import pytest
import torch
from isal import isal_zlib
from PIL import Image

from robo_assets.core.errors import UsageError
from robo_assets.formats.pt.tensors import read_pt
from robo_assets.labs.strips.labels import CountRows
from robo_assets.labs.strips.settings import StripSettings
from robo_assets.samples.strips import write_labels, write_strip, write_task
from robo_assets_tests.lab import tree
from robo_assets_tests.pngs import assemble


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    write_task(folder := tmp_path_factory.mktemp("strips"), "walk", (2, 2, 2))
    return folder


@pytest.fixture
def raw(lab, walk):
    return shutil.copytree(walk, lab.raw / "strips")


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)


def dangle(path):
    path.unlink()
    path.symlink_to("nowhere")


def twin(path):
    shutil.copy(path, path.with_name("walk-01.png"))


FAULTS = {
    "png_damaged": flip_a_byte,
    "png_cut_off": lambda path: path.write_bytes(path.read_bytes()[:-2000]),
    "lfs_pointer": lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"),
    "strip_shape": lambda path: Image.new("RGB", (300, 224)).save(path),
    "strip_missing": os.unlink,
    "strip_number_repeated": twin,
    "input_unreachable": dangle,
}


@pytest.mark.parametrize("rule", FAULTS)
def test_a_bad_strip_fails_its_task_alone_and_the_last_output_stays(lab, raw, rule):
    lab.build()
    before = tree(lab.out / "frame_shards/walk")
    FAULTS[rule](raw / "walk-1.png")
    write_task(raw, "run", (1,))
    built = lab.build()
    assert built.outcomes == {"frame_shards/run": "built", "frame_shards/walk": "failed"}
    errors = [(one.rule, one.path) for one in built.findings if one.severity == "error"]
    assert errors == [(rule, "raw/strips/walk-1.png")]
    assert tree(lab.out / "frame_shards/walk") == before


def test_the_command_names_a_bad_strip_and_builds_once_it_is_mended(lab, raw):
    flip_a_byte(raw / "walk-1.png")
    result = lab.cli("build")
    assert result.exit_code == 1
    assert "raw/strips/walk-1.png: The file is damaged" in result.stderr
    assert lab.sql("SELECT path FROM episodes WHERE status = 'quarantined'") == [
        ("raw/strips/walk-1.png",)
    ]
    assert not list(lab.out.rglob("*.pt"))
    flip_a_byte(raw / "walk-1.png")
    assert lab.cli("build").exit_code == 0
    assert len(read_pt(lab.out / "frame_shards/walk/walk_shard0000.pt")["frames"]) == 6


def test_the_command_reads_past_a_million_pixels_but_no_bomb_and_no_code(lab, tmp_path):
    (raw := lab.raw / "strips").mkdir()
    levels = (np.arange(4465) % 251).astype(np.uint8)
    deflate = isal_zlib.compressobj()
    rows = [b"\0" + levels.repeat(224).tobytes(), *[b"\2" + bytes(4465 * 224)] * 223]
    grey = b"".join(map(deflate.compress, rows)) + deflate.flush()
    (raw / "wide-0.png").write_bytes(assemble(4465 * 224, 224, grey, colour_type=0))
    (raw / "bomb-0.png").write_bytes(assemble(224 * 10**6, 224, b"x"))
    torch.save(columns(reward=MakesFolder(tmp_path / "ran")), raw / "wide.pt")
    lab.configure("[strips]\ntarget_size = 1\nshard_size = 5000\nunchecked_labels = true")
    result = lab.cli("build")
    assert result.exit_code == 1
    assert "bomb-0.png: It has 224,000,000 x 224 pixels; the limit" in result.stderr
    assert "[labels_not_compared]" in result.stderr and not (tmp_path / "ran").exists()
    frames = read_pt(lab.out / "frame_shards/wide/wide_shard0000.pt")["frames"]
    assert np.array_equal(frames[:, 1, 0, 0], levels)


def test_a_lost_last_strip_shows_in_the_labels_before_any_decoding(lab, raw):
    (raw / "walk-2.png").unlink()
    built = lab.build()
    assert (built.outcomes, built.calls) == ({"frame_shards/walk": "failed"}, [])
    assert "6 rows of episode, but the strips hold 4 frames" in built.findings[0].cause


def columns(rows=6, **others):
    return {"episode": torch.arange(6), "action": torch.zeros(9, 4)[:rows], **others}


class MakesFolder:
    def __init__(self, path="ran"):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(
    ("content", "options", "rule", "needs_torch"),
    [
        (columns(), {}, None, False),
        (columns(5), {}, "labels_mismatch", False),
        (columns(obs=torch.zeros(3), reward=torch.tensor(1.0)), {}, None, False),
        (columns(task="walk"), {}, None, True),
        (columns(reward=[0.0] * 7), {}, "labels_mismatch", True),
        (columns(reward=torch.zeros(7, dtype=torch.bfloat16)), {}, "labels_mismatch", True),
        (columns(5), {"_use_new_zipfile_serialization": False}, "labels_mismatch", True),
        (columns(5), {"pickle_protocol": 4}, "labels_not_compared", True),
        (columns(5, reward=np.zeros(6)), {}, "labels_not_compared", True),
        (columns(reward=MakesFolder()), {}, "labels_not_compared", True),
        (torch.zeros(5), {}, "labels_not_compared", False),
    ],
)
def test_labels_are_compared_wherever_torch_could_read_them_safely(
    lab, raw, monkeypatch, tmp_path, content, options, rule, needs_torch
):
    monkeypatch.chdir(tmp_path)
    torch.save(content, raw / "walk.pt", **options)
    built = lab.build()
    assert [one.rule for one in built.findings] == ([rule] if rule else [])
    assert built.outcomes["frame_shards/walk"] == ("failed" if rule else "built")
    assert any(isinstance(call.job, CountRows) for call in built.calls) == needs_torch
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (os.unlink, "labels_missing"),
        (dangle, "labels_not_compared"),
        (FAULTS["lfs_pointer"], "labels_not_compared"),
        (lambda path: path.write_bytes(path.read_bytes()[:500]), "labels_not_compared"),
    ],
)
def test_labels_that_cannot_be_counted_fail_the_task_until_that_is_allowed(lab, raw, spoil, rule):
    spoil(raw / "walk.pt")
    is_absent = rule == "labels_missing"
    assert lab.build().outcomes == {"frame_shards/walk": "built" if is_absent else "failed"}
    lab.configure("[strips]\nunchecked_labels = true")
    built = lab.build()
    assert built.outcomes == {"frame_shards/walk": "built"}
    assert [(one.rule, one.path) for one in built.findings] == [(rule, "raw/strips/walk.pt")]


def test_tasks_and_splits_are_found_from_the_files(lab, raw):
    write_task(raw / "val", "walk", (1,), seed=1)
    write_task(raw, "[пя ть]-2", (1,), seed=2)
    write_strip(raw / "RUN-0.PNG", 1, seed=3)
    write_labels(raw / "only-labels.pt", 3)
    (raw / "._walk-3.png").write_bytes(b"litter")
    assert set(lab.build().outcomes.values()) == {"built"}
    assert sorted(name for name in tree(lab.out / "frame_shards") if name.endswith("json")) == [
        "RUN/RUN_index.json",
        "[пя ть]-2/[пя ть]-2_index.json",
        "val/walk/walk_index.json",
        "walk/walk_index.json",
    ]


def test_a_link_to_a_split_that_is_not_mounted_is_reported_until_it_is(lab, raw, tmp_path):
    (raw / "val").symlink_to(tmp_path / "disk")
    assert [(one.rule, one.path) for one in lab.build().findings] == [
        ("broken_link", "raw/strips/val")
    ]
    write_task(tmp_path / "disk", "walk", (1,))
    lab.build()
    assert lab.status() == {"frame_shards/val/walk": "fresh", "frame_shards/walk": "fresh"}


def test_a_nearly_right_name_is_reported(lab, raw):
    lab.build()
    shutil.copy(raw / "walk-2.png", raw / "walk-3 (1).png")
    assert [one.path for one in lab.build().found("strip_misnamed")] == [
        "raw/strips/walk-3 (1).png"
    ]


def test_labelled_task_whose_every_strip_is_misnamed_fails_until_they_are_renamed(lab, raw):
    write_task(raw, "run", (1,))
    misnamed = (raw / "run-0.png").rename(raw / "run_0.png")
    built = lab.build()
    assert built.outcomes == {"frame_shards/run": "failed", "frame_shards/walk": "built"}
    assert [(one.rule, one.path) for one in built.findings] == [
        ("strip_misnamed", "raw/strips/run_0.png")
    ]
    misnamed.rename(raw / "run-0.png")
    assert lab.build().outcomes["frame_shards/run"] == "built"


@pytest.mark.parametrize(
    ("setting", "outcomes"),
    [
        ('tasks = ["run"]', {"frame_shards/run": "fresh"}),
        ("splits = false", {"frame_shards/run": "fresh", "frame_shards/walk": "fresh"}),
    ],
)
def test_narrowing_never_deletes(lab, raw, setting, outcomes):
    write_task(raw, "run", (1,))
    write_task(raw / "val", "walk", (1,))
    lab.build()
    before = tree(lab.out)
    lab.configure(f"[strips]\n{setting}")
    assert lab.build(prune=True).outcomes == outcomes
    assert tree(lab.out) == before


def test_a_task_asked_for_without_strips_fails_until_they_come(lab, raw):
    lab.configure('[strips]\ntasks = ["walks"]')
    [missing] = lab.build().findings
    assert (missing.rule, missing.path) == ("task_without_strips", "raw/strips/walks-0.png")
    assert "Did you mean 'walk'?" in missing.remedy
    write_task(raw, "walks", (1,))
    assert lab.build().outcomes == {"frame_shards/walks": "built"}


def test_preset_fails_without_any_of_its_tasks_and_warns_once_of_those_it_lacks(lab, raw):
    tasks = StripSettings(task_set="unseen").wanted_tasks
    lab.configure('[strips]\ntask_set = "unseen"')
    assert set(lab.build().outcomes.values()) == {"failed"}
    for task in tasks[:2]:
        write_task(raw, task, (1,))
    result = lab.cli("build")
    assert (result.exit_code, result.stderr.count("no strips for 8 tasks of the preset")) == (0, 1)
    assert lab.status() == {f"frame_shards/{task}": "fresh" for task in tasks[:2]}
    for task in tasks[2:]:
        write_task(raw, task, (1,))
    built = lab.build()
    assert (built.units_run, built.findings) == (8, [])


def test_presets_hold_the_benchmarks_tasks_and_yield_to_a_list():
    wanted = {
        name: StripSettings(task_set=name).wanted_tasks for name in ("trained", "unseen", "all")
    }
    assert [len(set(tasks)) for tasks in wanted.values()] == [200, 10, 210]
    assert "walker-run" in wanted["trained"]
    assert StripSettings(task_set="all", tasks=["walk"]).wanted_tasks == ["walk"]


@pytest.mark.parametrize("setting", ["shard_size = 0", "tasks = []", 'tasks = ["../x"]'])
def test_senseless_settings_are_usage_errors(lab, setting):
    lab.configure(f"[strips]\n{setting}")
    with pytest.raises(UsageError, match=setting.split()[0]):
        lab.build()


def test_a_strip_still_arriving_holds_back_only_its_own_task(lab, raw):
    write_task(raw, "run", (1,))
    (raw / ".walk-3.png.Ab12Cd").write_bytes(b"half")
    lab.configure("settle_seconds = 0")
    assert lab.build(automatic=True).outcomes == {
        "frame_shards/run": "built",
        "frame_shards/walk": "waiting",
    }


def test_labels_alone_leave_a_task_orphaned(lab, raw):
    lab.build()
    for strip in raw.glob("*.png"):
        strip.unlink()
    for config in ("", '[strips]\ntasks = ["walk"]'):
        lab.configure(config)
        assert lab.build().outcomes == {"frame_shards/walk": "orphaned"}


def test_a_foreign_file_that_the_trainer_would_glob_fails_the_task(lab, raw):
    stale = lab.out / "frame_shards/walk/walk_shard0007.pt"
    stale.parent.mkdir(parents=True)
    stale.write_bytes(b"the script's")
    assert lab.build().outcomes == {"frame_shards/walk": "failed"}
    assert stale.exists()


def test_a_task_name_too_long_for_its_shards_is_refused(lab, raw):
    write_task(raw, "x" * 245, (1,))
    assert [one.rule for one in lab.build().findings] == ["task_name_too_long"]


def test_the_raw_folder_may_be_the_output_folder(lab, raw):
    lab.configure('[strips]\nout = "raw/strips"')
    lab.build()
    assert (raw / "walk/walk_shard0000.pt").exists()
    assert lab.build().outcomes == {"frame_shards/walk": "fresh"}


def test_convert_takes_the_scripts_flags_and_only_the_top_folder(lab, raw, tmp_path):
    write_task(raw / "val", "walk", (1,))
    out = tmp_path / "shards"
    flags = ["--filedir", raw, "--outdir", out, "--target_size", 64, "--shard_size", 4]
    result = lab.cli("convert", "strips", *flags, "--num_workers", 1, home=False)
    assert result.exit_code == 0, result.stderr
    assert [name for name in tree(out) if not name.startswith(".")] == [
        "walk/walk_index.json",
        "walk/walk_shard0000.pt",
        "walk/walk_shard0001.pt",
    ]
    assert read_pt(out / "walk/walk_shard0001.pt")["frames"].shape == (2, 3, 64, 64)


def test_labels_whose_signals_differ_in_length_name_each_length(lab):
    write_task(lab.raw / "strips", "push", (6,))
    torch.save(columns(obs=torch.zeros(7, 3)), lab.raw / "strips/push.pt")
    (found,) = lab.build().found("signal_lengths_differ")
    assert found.severity == "warning"
    assert "6 labelled frames, but 7 rows of obs" in found.cause
    torch.save(columns(action=torch.zeros(5, 2)), lab.raw / "strips/push.pt")
    (found,) = lab.build().found("labels_mismatch")
    assert "6 rows of episode, 5 rows of action" in found.cause
    assert "missing strips" not in found.remedy


def test_labels_that_only_torch_can_load_are_read_from_a_bucket(lab, raw, bucket):
    torch.save(columns(), raw / "walk.pt", _use_new_zipfile_serialization=False)
    bucket.upload(raw, "strips")
    lab.configure(f'[strips]\nraw = "{bucket.uri}/strips"')
    built = lab.build()
    assert built.outcomes == {"frame_shards/walk": "built"}
    assert not [one for one in built.findings if one.path.endswith("walk.pt")]
