"""`du`, `gc` and the bytes that `--prune` frees."""

import os
import shutil

from robo_assets.core.names import human_bytes
from robo_assets.records.locks import lock
from robo_assets_tests.lab import tree


def used_bytes(*folders):
    files = (path.stat() for folder in folders for path in folder.rglob("*") if path.is_file())
    return sum({file.st_ino: file.st_size for file in files}.values())


def usage(lab):
    return {(row["kind"], row["name"]): row for row in lab.rows("du")}


def test_du_counts_each_file_once(folding):
    folding.do("snapshot", "create", "a")
    rows = usage(folding)
    assert sum(row["bytes"] for row in rows.values()) == used_bytes(folding.root)
    assert rows["outputs", "yor_patch_dataset"]["bytes"] == used_bytes(folding.out)
    assert rows["raw", "raw/yor"]["bytes"] == used_bytes(folding.raw)


def test_du_says_what_a_snapshot_keeps(folding):
    folding.do("snapshot", "create", "a")
    size = used_bytes(folding.out)
    folding.do("exclude", "yor/fold/ep_1", "--reason", "dark")
    folding.build()
    row = usage(folding)["snapshot", "a"]
    assert row["bytes"] >= size
    held = used_bytes(folding.out, folding.home.snapshots, folding.home.records)
    folding.do("snapshot", "delete", "a")
    freed = held - used_bytes(folding.out, folding.home.snapshots, folding.home.records)
    assert row["note"] == f"deleting it frees {human_bytes(freed)}"


def litter(lab):
    paths = [
        lab.home.records / "staging/yor_patch_dataset-0123/half",
        lab.home.records / "units/yor_patch_dataset/forgotten",
        lab.home.snapshots / ".robo-assets-unfinished-1/half",
    ]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(100_000))
    return paths


def test_gc_frees_what_it_said_and_nothing_that_is_needed(folding):
    folding.do("snapshot", "create", "a")
    folding.record("fold/ep_2", 20)
    folding.build()
    (folding.home.records / "staging").mkdir(exist_ok=True)
    (folding.home.records / "staging/.DS_Store").touch()
    assert folding.do("gc").stdout == "Nothing to free.\n"
    before, paths = tree(folding.root), litter(folding)
    os.link(folding.episode_file(0), paths[1].with_name("linked"))  # removing it frees nothing
    assert f"Would free {human_bytes(300_000)}." in folding.do("gc", "--dry-run").stdout
    assert all(path.exists() for path in paths)
    assert f"Freed {human_bytes(300_000)}." in folding.do("gc").stdout
    assert {
        name for name in before.keys() ^ tree(folding.root).keys() if "locks" not in name
    } == set()
    assert folding.rows("verify") == []
    folding.record("fold/ep_3", 3)
    assert folding.build().units_run == 1


def test_gc_leaves_a_build_under_way_alone(folding):
    staged = litter(folding)[0]
    with lock(folding.home, staged.parent.name):
        folding.spawn("gc").communicate()
    assert staged.exists()


def test_prune_tells_the_bytes_that_it_really_frees(folding):
    for task, seed in (("wipe", 3), ("stack", 4)):
        folding.record(f"{task}/ep_1", seed)
    folding.build()
    folding.do("snapshot", "create", "a", "--copy", "--partition", "fold")
    kept = folding.root / "mine.pth"
    os.link(folding.episode_file(0, "wipe"), kept)
    for task in ("wipe", "stack"):
        shutil.rmtree(folding.raw / "yor" / task)
    places = folding.out, folding.home.records / "units"
    before, said = used_bytes(*places), folding.do("build", "--prune", "--dry-run").stdout
    done = folding.do("build", "--prune")
    freed = human_bytes(before - used_bytes(*places) - kept.stat().st_size)
    told = f"{freed}; snapshots or other hard links keep {human_bytes(kept.stat().st_size)}."
    assert f"would free {told}" in said and f"freed {told}" in done.stdout


def test_files_that_stay_in_an_old_folder_are_not_freed(folding):
    folding.configure("[yor]\nimg_size = 16\nout = 'elsewhere'")
    units = used_bytes(folding.home.records / "units")
    assert f"freed {human_bytes(units)}." in folding.do("build", "--prune").stdout
    assert folding.episode_file(0).exists()
