import csv
import io
import json
import signal
import subprocess
import sys

import click
import duckdb
import pytest
from click.testing import CliRunner

from robo_assets.cli import main
from robo_assets.cli.rows import print_rows


def printed(capsys, columns, rows, format):
    print_rows(columns, rows, format)
    return capsys.readouterr().out


def test_a_table_lines_up_and_never_cuts_a_path(capsys):
    path = "raw/" + "long/" * 60
    text = printed(capsys, ["n", "task", "path"], [(7, "折る", path), (1000, None, "x")], "table")
    assert text.splitlines()[2:] == [f"   7  折る  {path}", "1000        x"]


@pytest.fixture
def on_terminal(capsys, monkeypatch):
    def draw(columns, rows):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", "60")
        monkeypatch.setenv("TERM", "xterm")
        return click.unstyle(printed(capsys, columns, rows, "table"))

    return draw


def test_a_terminal_shows_markup_and_control_characters_as_text(on_terminal):
    text = on_terminal(["[b]a\x07"], [("[red]x[/oops] :smile: \x1b[2J",)])
    header, _, row = map(str.rstrip, text.splitlines())
    assert (header, row) == ("[b]a\\x07", "[red]x[/oops] :smile: \\x1b[2J")


@pytest.mark.parametrize("count", [1, 5, 40])
def test_a_terminal_gets_one_line_for_each_row_and_no_cell_is_cut(on_terminal, count):
    text = on_terminal(["a"] * count, [["x折" * 100] * count])
    assert text.count("x") == text.count("折") == 100 * count
    assert len(text.splitlines()) == 3


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_control_characters_cannot_drive_the_terminal(capsys, format):
    marks = "\x1b\x07\x9b\r\u202e"
    text = printed(capsys, [f"a{marks}"], [(f"b{marks}",), ([marks],)], format)
    assert not set(marks) & set(text)
    if format == "json":
        assert json.loads(text)[0] == {f"a{marks}": f"b{marks}"}


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(capsys):
    text = printed(capsys, ["=a", "b"], [("=cmd()", -1.5), (" @x", 'say "a,\nb"')], "csv")
    assert list(csv.reader(io.StringIO(text))) == [
        ["'=a", "b"],
        ["'=cmd()", "-1.5"],
        ["' @x", 'say "a,\nb"'],
    ]


def test_json_is_strict_and_loses_no_column(lab):
    query = """
        SELECT 1 AS a, 2 AS a, 'nan'::DOUBLE AS n, 1.5 AS d, DATE '2026-01-02' AS day,
            {'k': [NULL, true]} AS s, '{"x": 1}'::JSON AS j
    """
    assert lab.rows("sql", query) == [
        {
            **{"a": 1, "a_1": 2, "n": "nan", "d": 1.5, "day": "2026-01-02"},
            **{"s": {"k": [None, True]}, "j": {"x": 1}},
        }
    ]
    assert lab.rows("sql", "FROM files") == []


def test_a_long_answer_is_printed_whole(lab):
    assert len(lab.do("sql", "FROM range(12000)").stdout.splitlines()) == 2 + 12000


def test_ctrl_c_ends_a_long_query(lab):
    script = """
import os, signal, sys, threading
from robo_assets import open_catalog
from robo_assets.catalog.queries import users_query
signal.signal(signal.SIGINT, signal.default_int_handler)
with open_catalog(sys.argv[1]) as catalog:
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with users_query(catalog, "SELECT sum(hash(range)) FROM range(10000000000000)") as result:
        result.fetchall()
"""
    ended = subprocess.run(
        [sys.executable, "-c", script, lab.root], capture_output=True, timeout=60
    )
    assert ended.returncode == -signal.SIGINT


def test_a_task_named_like_sql_stays_text(lab):
    task = "'); DROP TABLE stored.files; --"
    lab.record(f"{task}/ep_1", 1)
    lab.build()
    assert lab.rows("sql", "SELECT task FROM episodes") == [{"task": task}]
    assert len(lab.rows("impact", f"raw/yor/{task}")) == 4


@pytest.mark.parametrize(
    ("query", "message", "exit_code"),
    [
        ("FROM episode", 'Did you mean "episodes"', 2),
        ("SELEKT 1", "syntax error", 2),
        (" -- nothing", "The query is empty", 2),
        ("SELECT 'x'::INT", "Could not convert", 1),
        ("SELECT INTERVAL 100000000 YEAR", "too large", 1),
        ("DELETE FROM stored.files", "read-only", 2),
    ],
)
def test_a_wrong_query_gets_a_message(lab, query, message, exit_code):
    assert message in lab.refusal("sql", query, exit_code=exit_code)


@pytest.mark.parametrize(("encoding", "said"), [("utf-8-sig", "折る"), ("utf-16", "is not UTF-8")])
def test_a_query_can_come_from_a_file(folding, encoding, said):
    text = "SELECT '折る'".encode(encoding)
    assert said in CliRunner().invoke(main, ["sql", "-", "--home", folding.root], text).output


def test_every_view_works_when_attached_beside_another_database(folding):
    views = [name for (name,) in folding.sql("SHOW TABLES")]
    with duckdb.connect() as own:
        own.execute(f"ATTACH '{folding.home.catalog_file}' AS lab (READ_ONLY)")
        own.execute("CREATE TABLE duplicates (mine INT); CREATE TABLE episodes (mine INT)")
        counts = {name: len(own.sql(f"FROM lab.{name}")) for name in views}
    assert counts["episodes"] == 2
