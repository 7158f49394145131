import json
import shutil

import pytest

from robo_assets.catalog.exclusions import Exclusion, change_exclusions, read_exclusions
from robo_assets.catalog.findings import spanning_findings
from robo_assets.core.errors import BadInput, RoboAssetsError
from robo_assets.samples import clips, mimicgen
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.strips import write_task
from robo_assets.storage.file_hash import hash_file

STATUS = "SELECT status, reason FROM episodes WHERE episode_id = ?"
SERVED = "SELECT DISTINCT episode_id FROM lineage WHERE asset = ? AND episode_id <> '' ORDER BY 1"


def served(lab, asset):
    return [episode_id for (episode_id,) in lab.sql(SERVED, asset)]


def write(lab, reasons):
    change_exclusions(lab.home, add={name: Exclusion(reason) for name, reason in reasons.items()})


def reasons(lab):
    return {name: line.reason for name, line in read_exclusions(lab.home).items()}


def test_exclusion_shows_at_once_and_takes_effect_at_the_next_build(folding):
    result = folding.do("exclude", folding.raw / "yor/fold/ep_1", "--reason", "dropped, twice")
    assert result.stdout == "yor/fold/ep_1\n"
    assert folding.home.exclusions_file.read_text().splitlines() == [
        "episode_id,reason,trajectory_hash",
        f'yor/fold/ep_1,"dropped, twice",{hash_file(folding.raw / "yor/fold/ep_1/robot_data.csv")}',
    ]
    assert folding.sql(STATUS, "yor/fold/ep_1") == [("excluded", "dropped, twice")]
    assert folding.status() == {"yor_patch_dataset/fold": "held"}  # stale, and it would shrink
    folding.build()
    assert served(folding, "yor_patch_dataset") == ["yor/fold/ep_2"]

    folding.do("include", "raw/yor/fold/ep_1/odin.mp4")
    assert folding.sql(STATUS, "yor/fold/ep_1")[0][0] == "ok"
    folding.build()
    assert served(folding, "yor_patch_dataset") == ["yor/fold/ep_1", "yor/fold/ep_2"]
    assert folding.sql(STATUS, "yor/fold/ep_1") == [("ok", None)]


def test_a_task_whose_last_episode_is_excluded_is_no_longer_served(folding):
    folding.do("exclude", "--query", "FROM episodes WHERE task = 'fold'", "--reason", "old rig")
    folding.build()
    assert not [path for path in folding.out.rglob("*") if path.is_file()]
    assert folding.sql("FROM files") == []
    assert folding.sql("SELECT status FROM episodes") == [("excluded",)] * 2
    folding.do("include", "--query", "FROM exclusions WHERE reason = 'old rig'")
    folding.build()
    assert len(served(folding, "yor_patch_dataset")) == 2


def test_a_selection_takes_the_next_episode(lab):
    mimicgen.write_campaign(lab.raw / "mimicgen")
    lab.configure("[mimicgen]\nn_keep = 4\n")
    lab.build()
    times = lab.sql("SELECT episode_id, t FROM episodes ORDER BY t")
    order = [episode_id for episode_id, _ in times]
    assert served(lab, "gen_shards") == sorted(order[:4])
    lab.do("exclude", order[0], "--reason", "the mug tips over")
    lab.build()
    assert served(lab, "gen_shards") == sorted(order[1:5])
    assert lab.sql("SELECT episode_id, t FROM episodes ORDER BY t") == times


def test_one_episode_of_a_shared_file_leaves_the_index(lab):
    SampleDataset(version="v3.0", lengths=(4, 5)).write(lab.raw / "lerobot/ada/set")
    lab.build()
    ((shared,),) = lab.sql("SELECT DISTINCT path FROM episodes")
    assert "stands for 2 episodes" in lab.refusal("exclude", shared, "--reason", "x")
    lab.do("exclude", f"{shared}#0", "--reason", "x")
    lab.build()
    index = json.loads((lab.out / "so100_index/all/index.json").read_text())
    assert [episode["episode_index"] for episode in index["episodes"]] == [1]


def test_a_folder_of_episodes_needs_all(folding):
    assert "pass --all" in folding.refusal("exclude", "raw/yor/fold", "--reason", "x")
    folding.do("exclude", "raw/yor/fold", "--all", "--reason", "x")
    assert len(read_exclusions(folding.home)) == 2


def test_an_episode_can_be_excluded_before_its_first_build(lab):
    for name in ("a", "b"):
        clips.write_episode(lab.raw / "keygrip/grip" / name, 8, height=48, width=48)
    lab.do("exclude", "raw/keygrip/grip/a", "--reason", "calibration")
    lab.build()
    assert served(lab, "clip_cache") == ["keygrip/grip/b"]


def test_a_strip_is_refused_and_nothing_else_is_excluded(folding):
    write_task(folding.raw / "strips", "push", (2, 2))
    folding.build()
    message = folding.refusal("exclude", "--query", "FROM episodes", "--reason", "x", exit_code=1)
    assert "raw/strips/push-0.png is a strip" in message
    assert "every later frame would get the wrong action" in message
    assert not folding.home.exclusions_file.exists()


def test_an_unreadable_worker_is_refused_as_its_demos_would_come_back(lab):
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=1)
    (merged,) = lab.raw.rglob("demo.hdf5")
    merged.write_text("cut")
    lab.build()
    assert "is a whole worker" in lab.refusal("exclude", merged, "--reason", "x", exit_code=1)


def test_lines_that_exclude_nothing_are_findings(lab):
    write_task(lab.raw / "strips", "push", (2,))
    lab.build()
    ((strip,),) = lab.sql("SELECT episode_id FROM episodes")
    lab.home.exclusions_file.write_text(f"episode_id,reason\n{strip},dark\nyor/typo,\n")
    assert lab.sql(STATUS, strip) == [("ok", None)]
    assert lab.sql("SELECT rule, episode_id FROM findings WHERE asset IS NULL ORDER BY 1") == [
        ("exclusion_refused", strip),
        ("exclusion_unmatched", "yor/typo"),
    ]
    lab.do("include", strip, "yor/typo")
    assert reasons(lab) == {}


def test_an_excluded_episode_that_is_still_served_is_a_finding(folding):
    def rules_after_a_build():
        folding.build()
        return [(found.rule, found.episode_id) for found in spanning_findings(folding.home)]

    write(folding, {"yor/fold/ep_1": "dark"})
    away = shutil.move(folding.raw / "yor/fold", folding.root)
    assert rules_after_a_build() == [("exclusion_pending", "yor/fold/ep_1")]
    shutil.move(away, folding.raw / "yor")
    assert rules_after_a_build() == []
    shutil.move(folding.raw / "yor/fold/ep_1", folding.raw / "yor/fold/ep_01")
    assert rules_after_a_build() == [("exclusion_followed", "yor/fold/ep_01")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["yor/fold/ep_9"], "knows no episode as yor/fold/ep_9"),
        ([""], "knows no episode"),
        ([], "Name an episode"),
        (["yor/fold/ep_1", "--reason", " "], "--reason is blank"),
        (["--query", "SELECT task FROM episodes"], "needs a column episode_id"),
        (["--query", "SELECT 'yor/x' AS episode_id"], "knows no episode as yor/x"),
        (["--query", "SELEKT"], "syntax error"),
    ],
)
def test_wrong_usage_excludes_nothing(folding, arguments, message):
    assert message in folding.refusal("exclude", "--reason", "x", *arguments)
    assert not folding.home.exclusions_file.exists()


def test_odd_ids_and_reasons_survive_the_file(lab):
    entries = {'yor/a,"b"/ü ': "=cmd()", "yor/#1/x\ny": "'=quoted", "v:yor/t/1": "- dark; 3,5"}
    write(lab, entries)
    assert reasons(lab) == entries
    assert ",'=cmd()" in lab.home.exclusions_file.read_text()


def test_a_windows_1252_reason_keeps_its_last_letter(lab):
    lab.home.exclusions_file.write_bytes("episode_id,reason\nyor/t/1,cassé".encode("cp1252"))
    assert reasons(lab) == {"yor/t/1": "cassé"}


def test_a_windows_1252_list_is_written_back_as_utf_8(lab):
    lab.home.exclusions_file.write_text("# café\nepisode_id,reason\nyor/é/1,cassé\n", "cp1252")
    write(lab, {"yor/t/2": "dark"})
    expected = "# café\nepisode_id,reason\nyor/t/2,dark\nyor/é/1,cassé\n"
    assert lab.home.exclusions_file.read_text("utf-8") == expected


def test_a_list_that_is_marked_as_utf_8_is_never_taken_for_windows_1252(lab):
    lab.home.exclusions_file.write_bytes(b"\xef\xbb\xbfwho,episode_id,reason\n,yor/t/1,cass\xe9\n")
    with pytest.raises(BadInput, match="Line 2 is not valid UTF-8"):
        reasons(lab)


def test_a_labs_own_columns_comments_and_link_are_kept(lab, tmp_path):
    tracked = tmp_path / "tracked.csv"
    tracked.write_bytes(b"\xef\xbb\xbfWho;Reason;Episode ID\r\n# ask Ada\r\nada;dark;yor/t/2\r\n")
    lab.home.exclusions_file.symlink_to(tracked)
    write(lab, {"yor/t/1": "late", "yor/t/2": "very dark"})
    expected = "# ask Ada\nepisode_id,reason,Who\nyor/t/1,late,\nyor/t/2,very dark,ada\n"
    assert tracked.read_text() == expected
    assert reasons(lab) == {"yor/t/1": "late", "yor/t/2": "very dark"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("yor/t/1,dark\n", "No header"),
        ("episode_id,reason\n<<<<<<< HEAD\nyor/t/1,dark\n", "merge conflict"),
        ("episode_id,reason\n,dark\n", "names no episode"),
        ('episode_id,reason\nyor/t/1,"dark\nyor/t/2,late\n', "stray quote"),
        ("episode_id,reason\nyor/t/1,dark,late\n", "3 cells for 2 columns"),
    ],
)
def test_a_malformed_file_is_an_error_and_never_an_empty_list(lab, text, cause):
    lab.home.exclusions_file.write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_exclusions(lab.home)
    assert str(lab.home.exclusions_file) in lab.refusal("sql", "SELECT 1", exit_code=1)


@pytest.mark.parametrize(
    "text",
    [
        "Mine\nepisode_id,reason\nyor/t/1,dark\n",
        "episode_id,reason,,who\nyor/t/1,dark,mine,ada\n",
        "episode_id,reason\nyor/t/1,mine\nyor/t/1,dark\n",
    ],
)
def test_a_rewrite_never_drops_what_someone_typed(lab, text):
    lab.home.exclusions_file.write_text(text)
    with pytest.raises(RoboAssetsError, match="would lose 'mine'"):
        write(lab, {"yor/t/2": "late"})
    assert lab.home.exclusions_file.read_text() == text
