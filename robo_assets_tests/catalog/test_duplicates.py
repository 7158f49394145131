import shutil

from robo_assets.catalog.findings import spanning_findings
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.strips import write_task

FOUND = """
    SELECT rule, severity, episode_id FROM findings
    WHERE rule IN ('duplicate_episode', 'split_leak') ORDER BY ALL
"""


def test_a_copy_in_another_task_is_a_finding_until_it_is_excluded(folding):
    shutil.copytree(folding.raw / "yor/fold/ep_1", folding.raw / "yor/stack/ep_7")
    folding.build()
    assert folding.sql(FOUND) == [("duplicate_episode", "info", "yor/stack/ep_7")]
    folding.do("exclude", "yor/stack/ep_7", "--reason", "a copy")
    assert folding.sql(FOUND) == []


def test_a_strip_in_two_splits_is_a_leak(lab):
    for split, task, seed in [("expert", "push", 1), ("val", "push", 1), ("val", "pull", 2)]:
        write_task(lab.raw / "strips" / split, task, (2,), seed=seed)
    lab.build()
    assert [row[:2] for row in lab.sql(FOUND)] == [
        ("duplicate_episode", "info"),
        ("split_leak", "warning"),
    ]
    ((message,),) = lab.sql("SELECT message FROM findings WHERE rule = 'split_leak'")
    assert "in raw/strips/val has the same content as" in message
    assert "in raw/strips/expert" in message
    assert spanning_findings(lab.home)[1].message == message


def test_copies_leak_only_where_a_training_set_parts_them(lab, monkeypatch):
    original = SampleDataset(lengths=(3,) * 8).write(lab.raw / "lerobot/ada/set")
    shutil.copytree(original, lab.raw / "lerobot/bob/copy")
    lab.configure("[so100.sets.held]\nvalidation_share = 0.5\n")
    with monkeypatch.context() as patch:  # as release 1.1.0 built it, whose sides must stay
        patch.setattr("robo_assets.sets.draws._joined", lambda own, kept, copies: own)
        lab.build()
    lab.build("so100_index", force=True)
    held_out = set(lab.manifest("so100_index", "held").memory["validation"])
    parted = [
        number
        for number in range(8)
        if (f"lerobot/ada/set#{number}" in held_out) != (f"lerobot/bob/copy#{number}" in held_out)
    ]
    query = "SELECT partition_key, episode_id[-1]::INT FROM findings WHERE rule = 'split_leak'"
    assert parted
    assert sorted(lab.sql(query)) == [("held", number) for number in parted]


def test_the_demo_has_no_copies(demo):
    assert demo.sql(FOUND) == []
