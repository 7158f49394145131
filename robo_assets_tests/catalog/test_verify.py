import os
import shutil

from robo_assets.catalog.verify import Verifier
from robo_assets.records import hashing
from robo_assets.samples import clips
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.strips import write_labels, write_task
from robo_assets_tests.lab import tree

FIRST = "out/yor_patch_dataset/fold/obses/episode_00000.pth"


def flip_a_byte(path):
    """As a failing disk does it: size and mtime stay."""
    before, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.chmod(0o644)
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def problems(lab, *options, exit_code=1):
    return [(row["rule"], row["path"]) for row in lab.rows("verify", *options, exit_code=exit_code)]


def test_the_demo_is_sound(demo):
    assert problems(demo, exit_code=0) == []


def test_a_flipped_byte_is_found_and_only_its_unit_is_built_again(folding):
    good = tree(folding.out)
    flip_a_byte(folding.root / FIRST)
    assert problems(folding) == [("output_damaged", FIRST)]
    assert folding.build().units_run == 1
    assert tree(folding.out) == good
    assert problems(folding, exit_code=0) == []


def test_a_damaged_unit_is_not_reused_under_a_new_number(folding):
    good = (folding.root / FIRST).read_bytes()
    flip_a_byte(folding.root / FIRST)
    problems(folding)
    folding.record("fold/ep_0", 9)
    folding.build()
    assert folding.episode_file(1).read_bytes() == good


def test_a_missing_output_is_found_and_mended(folding):
    (folding.root / FIRST).unlink()
    assert problems(folding) == [("output_missing", FIRST)]
    folding.build()
    assert problems(folding, exit_code=0) == []


def test_a_stray_is_a_file_that_a_trainer_would_load(folding):
    for task in ("grip", "turn"):
        clips.write_episode(folding.raw / "keygrip" / task / "a", 8, height=48, width=48)
    folding.build()
    strays = ["out/clip_cache/old_000.pt", FIRST.replace("00000", "00007")]
    for name in [*strays, "out/clip_cache/notes.txt", "out/yor_patch_dataset/fold/notes.txt"]:
        (folding.root / name).write_text("mine")
    assert problems(folding) == [("output_stray", name) for name in strays]


def test_a_changed_raw_file_is_found_and_read_again_by_the_next_build(folding, monkeypatch):
    monkeypatch.setattr(hashing, "_TRUST_AFTER_NS", 0)
    folding.build()
    assert list(folding.home.records.glob("hashes/*/*raw*"))
    flip_a_byte(folding.raw / "yor/fold/ep_1/odin.mp4")
    (folding.raw / "yor/fold/ep_2/robot_data.csv").unlink()
    assert problems(folding, "--skip-raw", exit_code=0) == []
    assert problems(folding) == [
        ("raw_changed", "raw/yor/fold/ep_1/odin.mp4"),
        ("raw_missing", "raw/yor/fold/ep_2/robot_data.csv"),
    ]
    assert not list(folding.home.records.glob("hashes/*/*raw*"))


def test_an_orphaned_output_is_one_warning(folding):
    shutil.rmtree(folding.raw / "yor")
    assert problems(folding, exit_code=0) == [("raw_gone", "raw/yor/fold")]


def test_labels_left_behind_are_no_error_but_lost_so100_files_are(lab):
    write_task(lab.raw / "strips", "push", (2,))
    dataset = SampleDataset().write(lab.raw / "lerobot/ada/set")
    lab.build()
    (lab.raw / "strips/push-0.png").unlink()
    assert problems(lab, exit_code=0) == [("raw_gone", "raw/strips/push-0.png")]
    shutil.rmtree(dataset)
    assert {rule for rule, _ in problems(lab)} == {"raw_gone", "raw_missing"}


def test_damage_names_the_snapshots_that_share_it(folding):
    folding.do("snapshot", "create", "safe", "--copy")
    folding.do("snapshot", "create", "hit.partial")  # named as copy tools name their files
    damaged = FIRST.replace("out/", "snapshots/hit.partial/")
    flip_a_byte(folding.root / damaged)
    rows = folding.rows("verify", exit_code=1)
    in_snapshots = [(row["owner"], row["path"]) for row in rows if "snapshot" in row["rule"]]
    assert in_snapshots == [("snapshot hit.partial", damaged)]
    folding.build()
    assert problems(folding) == [("snapshot_damaged", damaged)]


def test_a_snapshot_without_its_record_is_named(folding):
    folding.do("snapshot", "create", "a")
    (folding.home.snapshots / "a").chmod(0o755)
    (folding.home.snapshots / "a/snapshot.json").unlink()
    assert problems(folding) == [("snapshot_unreadable", "snapshots/a/snapshot.json")]


def test_a_snapshot_pins_labels_and_so100_files(lab):
    write_task(lab.raw / "strips", "push", (2,))
    dataset = SampleDataset()
    dataset.write(lab.raw / "lerobot/ada/set")
    lab.build()
    lab.do("snapshot", "create", "a")
    write_labels(lab.raw / "strips/push.pt", 2, seed=5)
    video = f"raw/lerobot/ada/set/{dataset.video_file(0, 'image')}"
    (lab.root / video).unlink()
    lab.build(prune=True)
    assert problems(lab) == [
        ("snapshot_pin_broken", video),
        ("snapshot_pin_broken", "raw/strips/push.pt"),
    ]


def test_a_build_that_ends_meanwhile_is_not_taken_for_damage(folding, monkeypatch):
    damage = Verifier._damage

    def build_first(verifier, manifest):
        monkeypatch.undo()
        folding.record("fold/ep_0", 9)
        folding.build()
        return damage(verifier, manifest)

    monkeypatch.setattr(Verifier, "_damage", build_first)
    assert problems(folding, exit_code=0) == []
    assert folding.status() == {"yor_patch_dataset/fold": "fresh"}
