"""The cookbook's queries, run on the demo, and the reference against the real columns."""

import re
import shutil
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
QUERIES = dict(
    re.findall(r"^## (.+?)\n.*?```sql\n(.*?)```", (DOCS / "cookbook.md").read_text(), re.M | re.S)
)
FOLD = "raw/yor/fold_towel"


def values(rows, name):
    return [row[name] for row in rows]


ANSWERS = {
    "How much usable data do we have?": lambda rows: (
        values(rows, "source") == ["keygrip", "lerobot", "mimicgen", "strips", "yor"]
        and rows[-1] == {"source": "yor", "tasks": 2, "episodes": 4, "frames": 129}
    ),
    "How many hours do we have of each task and robot?": lambda rows: (
        {"so100", "so101", "yor"} <= set(values(rows, "robot")) and rows[0]["hours"] > 0
    ),
    "What arrived, changed or was excluded since a date?": lambda rows: (
        set(values(rows, "change")) == {"arrived", "quarantined"}
    ),
    "What was left out, and why?": lambda rows: (
        values(rows, "episode_id") == ["yor/fold_towel/ep_0002"]
    ),
    "Which video frames is this training step?": lambda rows: (
        values(rows, "source_frame") == [12, 12, 11]
        and rows[0]["source_path"] == f"{FOLD}/ep_0003/odin.mp4"
    ),
    "Where did this raw frame go?": lambda rows: values(rows, "output_frame") == [50 + 7],
    "Which source objects does the MimicGen selection lean on?": lambda rows: (
        sum(values(rows, "demos")) == 256 and "mug" in values(rows, "source_object")
    ),
    "Which SO-100 datasets can be mixed?": lambda rows: (
        values(rows, "datasets") == [["ada/carry_block", "grace/two_plates"]]
    ),
    "Which episodes deserve a look before training?": lambda rows: (
        values(rows, "max_skew_ms") == [21] * 4
    ),
    "When was this task built, and with which settings?": lambda rows: (
        values(rows, "stride") == ["3"]
    ),
}
ANSWERS_AFTER_A_SNAPSHOT = {
    "What did that checkpoint train on?": lambda rows: len(rows) == 4 * 6,
    "Which snapshots hold an episode that we have since excluded?": lambda rows: (
        rows == [{"snapshot": "june", "episode_id": "yor/fold_towel/ep_0001", "reason": "dark"}]
    ),
}


def test_every_query_has_an_expected_answer():
    assert list(QUERIES) == [*ANSWERS, *ANSWERS_AFTER_A_SNAPSHOT]


@pytest.mark.parametrize("question", ANSWERS)
def test_cookbook_query(demo, question):
    rows = demo.rows("sql", QUERIES[question])
    assert ANSWERS[question](rows), rows


def test_cookbook_queries_on_a_snapshot(demo, lab):
    yor = "out/yor_patch_dataset"
    shutil.copytree(demo.home.records, lab.home.records)
    shutil.copytree(demo.root / yor, lab.root / yor)
    lab.do("snapshot", "create", "june", "yor_patch_dataset")
    lab.do("exclude", f"{FOLD}/ep_0001", "--reason", "dark")
    for question, is_right in ANSWERS_AFTER_A_SNAPSHOT.items():
        rows = lab.rows("sql", QUERIES[question])
        assert is_right(rows), rows


def test_the_reference_names_every_table_and_each_column_has_a_comment(lab):
    text = (DOCS / "catalog.md").read_text()
    columns = lab.sql(
        "SELECT table_name, column_name, comment FROM duckdb_columns() "
        "WHERE schema_name = 'main' AND NOT internal"
    )
    assert {table for table, _, _ in columns if f"`{table}`" not in text} == set()
    assert [(table, name) for table, name, comment in columns if not comment] == []
