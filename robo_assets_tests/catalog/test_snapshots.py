import errno
import fcntl
import json
import os
import shutil

import pytest

from robo_assets.samples import clips, mimicgen
from robo_assets.samples.strips import write_labels, write_task
from robo_assets_tests.lab import tree


def frozen(lab, name):
    files = tree(lab.home.snapshots / name)
    del files["snapshot.json"]
    return {name: content for name, content in files.items() if not name.startswith(".lineage")}


def as_1_0_0_froze(folder):
    for path in (folder, folder / ".lineage", folder / "snapshot.json"):
        path.chmod(0o755)
    shutil.rmtree(folder / ".lineage")
    record = json.loads((folder / "snapshot.json").read_text())
    (folder / "snapshot.json").write_text(json.dumps(record | {"lineage": []}))


def changes(lab, kind):
    rows = lab.rows("snapshot", "diff", "a", "b")
    return [(row["change"], row["name"]) for row in rows if row["kind"] == kind]


def test_a_snapshot_stays_as_it_was_while_builds_go_on(folding):
    before = tree(folding.out)
    assert folding.do("snapshot", "create", "a").stdout == f"{folding.root}/snapshots/a\n"
    assert folding.status() == {"yor_patch_dataset/fold": "fresh"}
    folding.record("fold/ep_0", 7)
    folding.build()
    assert tree(folding.out) != before == frozen(folding, "a")
    file = folding.root / "snapshots/a/yor_patch_dataset/fold/obses/episode_00000.pth"
    assert folding.rows("why", file, "--frame", 0)[0]["episode_id"] == "yor/fold/ep_1"
    assert "since replaced" in folding.do("why", file).stdout
    query = """
        SELECT DISTINCT episode_id
        FROM snapshot_files JOIN lineage_history USING (materialization_id) ORDER BY 1
    """
    assert folding.sql(query) == [("yor/fold/ep_1",), ("yor/fold/ep_2",)]


def rewrite_in_place(folder):
    for path in filter(os.path.isfile, folder.rglob("*")):
        assert path.stat().st_mode & 0o200
        with path.open("r+b") as file:
            file.write(b"edited")


def test_a_snapshot_stays_as_it_was_when_outputs_are_rewritten_in_place(folding):
    folding.do("snapshot", "create", "a")
    before = frozen(folding, "a")
    rewrite_in_place(folding.out)
    assert frozen(folding, "a") == before


def test_a_build_parts_outputs_from_a_snapshot_of_hard_links(folding):
    folding.do("snapshot", "create", "a")
    before = frozen(folding, "a")
    for name in before:  # as 1.1.0 left them
        (folding.out / name).unlink()
        (folding.out / name).hardlink_to(folding.home.snapshots / "a" / name)
    done = folding.do("build")
    assert "cannot reach a snapshot" in done.stderr and "fresh" in done.stdout
    assert tree(folding.out) == before
    rewrite_in_place(folding.out)
    assert frozen(folding, "a") == before


def test_it_is_read_only(folding):
    folding.do("snapshot", "create", "shared")
    folding.do("snapshot", "create", "copied", "--copy")
    copied = folding.root / "snapshots/copied/yor_patch_dataset/fold/obses/episode_00000.pth"
    assert not copied.samefile(folding.episode_file(0))
    assert frozen(folding, "copied") == frozen(folding, "shared")
    assert [path for path in folding.home.snapshots.rglob("*") if path.stat().st_mode & 0o222] == []


def test_it_copies_and_says_so_where_nothing_can_be_shared(folding, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(fcntl, "ioctl", refuse)
    assert "by copy" in folding.do("snapshot", "create", "a").stderr
    assert frozen(folding, "a") == tree(folding.out)


def test_outputs_outside_the_home_are_laid_out_as_out(lab, tmp_path):
    lab.record("fold/ep_1", 1)
    write_task(lab.raw / "strips/val", "push", (2,))
    clips.write_episode(lab.raw / "keygrip/grip/a", 8, height=48, width=48)
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=1)
    tables = ("yor", "strips", "clips", "mimicgen")
    lab.configure("".join(f"[{name}]\nout = '{tmp_path / name}'\n" for name in tables))
    lab.build()
    lab.do("snapshot", "create", "a")
    lab.configure("")
    lab.build()
    assert frozen(lab, "a").keys() == tree(lab.out).keys()


def test_chosen_assets_and_partitions(folding):
    folding.record("stack/ep_1", 3)
    write_task(folding.raw / "strips", "push", (2,))
    folding.build()
    folding.do("snapshot", "create", "a", "frame_shards")
    folding.do("snapshot", "create", "b", "yor_patch_dataset", "--partition", "stack")
    listed = [
        (row["snapshot"], row["assets"], row["files"]) for row in folding.rows("snapshot", "list")
    ]
    assert listed == [("a", ["frame_shards"], 2), ("b", ["yor_patch_dataset"], 4)]


def test_diff_lists_episodes_and_settings(folding):
    folding.do("snapshot", "create", "a")
    shutil.rmtree(folding.raw / "yor/fold/ep_1")
    folding.record("fold/ep_2", 20)
    folding.record("fold/ep_3", 3)
    folding.configure("[yor]\nimg_size = 48\nstride = 2\n")
    folding.build()
    folding.do("snapshot", "create", "b")
    assert changes(folding, "episode") == [
        ("added", "yor/fold/ep_3"),
        ("changed", "yor/fold/ep_2"),
        ("removed", "yor/fold/ep_1"),
    ]
    (setting,) = [
        row for row in folding.rows("snapshot", "diff", "a", "b") if row["kind"] == "setting"
    ]
    assert (setting["name"], setting["old"], setting["new"]) == ("stride", "3", "2")
    assert folding.rows("snapshot", "diff", "b", "b") == []


def test_diff_with_the_present_leads_with_words(folding):
    folding.do("snapshot", "create", "a")
    assert "same data" in folding.do("snapshot", "diff", "a").stderr
    folding.record("fold/ep_3", 3)
    assert "fold is stale" in folding.do("snapshot", "diff", "a").stderr
    folding.do("exclude", "yor/fold/ep_1", "--reason", "dark")
    folding.build()
    assert folding.do("snapshot", "diff", "a").stdout.splitlines()[:2] == [
        "From a to the present:",
        "  yor_patch_dataset [fold]: 1 episode added, 1 episode removed.",
    ]


def test_diff_sees_upstream_settings_and_demos(lab):
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=1)
    for name, n_keep in (("a", 2), ("b", 3)):
        lab.configure(f"[mimicgen]\nn_keep = {n_keep}\n")
        lab.build()
        lab.do("snapshot", "create", name, "gen_shards")
    assert changes(lab, "setting") == [("changed", "n_keep")]
    ((change, episode_id),) = changes(lab, "episode")
    assert (change, episode_id.rpartition("#")[2]) == ("added", "demo_2")


def test_diff_sees_changed_labels(lab):
    write_task(lab.raw / "strips", "push", (2,))
    for name, seed in (("a", 1), ("b", 2)):
        write_labels(lab.raw / "strips/push.pt", 2, seed=seed)
        lab.build()
        lab.do("snapshot", "create", name)
    assert changes(lab, "pin") == [("changed", "raw/strips/push.pt")]


def test_delete_leaves_the_outputs_and_spares_a_users_file(folding):
    before = tree(folding.out)
    folding.do("snapshot", "create", "a")
    folder = folding.home.snapshots / "a"
    folder.chmod(0o755)
    (folder / "notes.txt").write_text("mine")
    assert "notes.txt is not part" in folding.refusal("snapshot", "delete", "a", exit_code=1)
    (folder / "notes.txt").unlink()
    folding.do("snapshot", "delete", "a")
    assert list(folding.home.snapshots.iterdir()) == folding.sql("FROM snapshot_files") == []
    assert tree(folding.out) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["create", "a"], "snapshots never change"),
        (["create", "../b"], "cannot name a snapshot"),
        (["create", "b", "yor_patch"], "Did you mean 'yor_patch_dataset'?"),
        (["create", "b", "--partition", "fld"], "Did you mean 'fold'?"),
        (["delete", ".."], "There is no snapshot '..'"),
        (["diff", "a", "aa"], "Did you mean 'a'?"),
    ],
)
def test_wrong_usage_changes_nothing(folding, arguments, message):
    folding.do("snapshot", "create", "a")
    assert message in folding.refusal("snapshot", *arguments)
    assert os.listdir(folding.home.snapshots) == ["a"]


def test_a_missing_output_is_refused_and_leaves_no_half_snapshot(folding):
    folding.episode_file(1).unlink()
    assert "episode_00001.pth is missing" in folding.refusal("snapshot", "create", "a", exit_code=1)
    assert not list(folding.home.snapshots.glob("*"))


def test_what_a_killed_command_left_is_cleared(folding):
    litter = folding.home.snapshots / ".robo-assets-unfinished" / "yor_patch_dataset"
    litter.mkdir(parents=True)
    (litter / "half").touch()
    litter.chmod(0o555)
    assert folding.rows("snapshot", "list") == []
    folding.do("snapshot", "create", "a")
    assert frozen(folding, "a") == tree(folding.out)


def test_freezing_an_excluded_episode_is_a_warning(folding):
    folding.do("exclude", "yor/fold/ep_1", "--reason", "x")
    assert "holds 1 excluded episode" in folding.do("snapshot", "create", "a").stderr


def test_a_record_from_a_newer_version_is_a_finding_and_stops_no_query(folding):
    folding.do("snapshot", "create", "a")
    record = folding.home.snapshots / "a/snapshot.json"
    record.chmod(0o644)
    record.write_text(record.read_text().replace('"format_version":2', '"format_version":99'))
    query = "SELECT path FROM findings WHERE rule = 'snapshot_unreadable'"
    assert folding.sql(query) == [("snapshots/a/snapshot.json",)]
    assert "newer robo-assets" in folding.refusal("snapshot", "diff", "a", "a", exit_code=1)


def test_freezing_what_is_stale_or_was_never_built_is_a_warning(folding):
    folding.record("stack/ep_1", 3)
    assert "warning" not in folding.do("snapshot", "create", "a", "--partition", "fold").stderr
    folding.record("fold/ep_3", 4)
    message = folding.do("snapshot", "create", "b").stderr
    assert "2 partitions had not been brought up to date: yor_patch_dataset/fold is" in message


def test_a_snapshot_without_its_manifests_never_passes_for_an_empty_one(folding):
    folding.do("snapshot", "create", "a")
    as_1_0_0_froze(folding.home.snapshots / "a")
    shutil.rmtree(folding.home.records)
    folding.build(replace=True)
    cause = "snapshots/a: This home has no record of the builds behind it"
    assert cause in folding.refusal("snapshot", "diff", "a", "a", exit_code=1)
    assert cause in folding.refusal("why", "snapshots/a/yor_patch_dataset/fold", exit_code=1)
    assert cause in folding.do("impact", "yor/fold/ep_1").stderr
    assert [row["rule"] for row in folding.rows("verify")] == ["snapshot_untraced"]
