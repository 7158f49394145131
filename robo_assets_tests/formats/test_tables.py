import math
import subprocess
import sys

import pytest

from robo_assets.core.errors import BadInput
from robo_assets.formats import tables
from robo_assets.formats.cells import Decimals, read_clock, read_exact
from robo_assets.formats.tables import open_table

HEADER = "t_ns,frame_idx,lift\n"
BODY = "1750000000000000001,0,0.2500\n1750000000000000002,1,-1.5000\n1750000000000000003,2,0.1250\n"
CLEAN = HEADER + BODY
ROWS = [(1750000000000000001, 0, 0.25), (1750000000000000002, 1, -1.5)]
ROWS += [(1750000000000000003, 2, 0.125)]


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.csv"


def read(path, text):
    path.write_text(text, newline="")
    findings, decimals = [], Decimals(path)
    with open_table(path, ["t_ns", "frame_idx"], findings, optional=["lift", "tilt"]) as table:
        rows = [
            (
                read_clock(path, line, "t_ns", time),
                read_exact(path, line, "frame_idx", frame),
                *decimals.read(line, rest),
            )
            for line, (time, frame, *rest) in table
        ]
    decimals.check()
    return rows, [found.rule for found in findings]


def cells(path, text, columns, **options):
    path.write_text(text, newline="")
    findings = []
    with open_table(path, columns, findings, **options) as table:
        return [row.cells for row in table], [found.rule for found in findings]


SAME = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_line(
        lambda line: ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(","))
    ),
    "spaces around cells": CLEAN.replace(",", " , "),
    "header case and words": "T_NS , Frame Idx,LIFT\n" + BODY,
    "numpy's header": "# " + CLEAN,
    "reordered columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "extra column": each_line(lambda line: "note," + line),
    "notes that look like comments": "note," + HEADER + each_line(lambda line: "# 2," + line, BODY),
    "trailing separators": each_line(lambda line: line + ","),
    "trailing separators below the header": HEADER + each_line(lambda line: line + ",", BODY),
    "empty rows": "\n" + each_line(lambda line: line + "\n\n  \n,,"),
    "comments": HEADER + "# restarted, twice\n" + BODY,
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "whole numbers with a point": CLEAN.replace("01,0,", "01.0,0.0,"),
    "a clock with all its digits and an exponent": CLEAN.replace(
        "1750000000000000001", "1.750000000000000001E+18"
    ),
    "zeros after a power cut": CLEAN + "\0" * 500,
}


@pytest.mark.parametrize("form", SAME)
def test_table_reads_as_the_clean_one(path, form):
    assert read(path, SAME[form]) == (ROWS, [])


@pytest.mark.parametrize("title", ["Run 7,,\n,,\n", "sep=,\n", '# "exported\n# by; me\n'])
def test_title_above_the_header_is_skipped_and_told(path, title):
    assert read(path, title + CLEAN) == (ROWS, ["title_skipped"])


def test_whole_last_line_without_its_end_is_read(path):
    assert read(path, CLEAN.rstrip()) == (ROWS, ["last_line_open"])


def test_last_line_cut_anywhere_never_gives_a_shortened_value(path):
    for lost in range(2, len(BODY.splitlines()[-1]) + 1):
        assert read(path, CLEAN[:-lost]) == (ROWS[:2], ["last_line_cut"]), lost


def test_cut_clock_in_the_last_column_is_noticed(path):
    text = "frame_idx,t_ns\n0,1750000000000000001\n1,175000000000000000"
    assert read(path, text) == ([(1750000000000000001, 0)], ["last_line_cut"])


def test_last_line_cut_after_the_cells_in_use_is_kept(path):
    text = each_line(lambda line: line + ",a,b")
    assert read(path, text[:-3]) == (ROWS, ["last_line_cut"])


REFUSED = {
    "1.75E+18 for t_ns: a spreadsheet": CLEAN.replace("1750000000000000002", "1.75E+18"),
    "1,75E+18 for t_ns": CLEAN.replace(",", ";").replace("1750000000000000002", "1,75E+18"),
    "Line 5 has 'Total' for t_ns": CLEAN + "Total,3,0.0\n",
    "'#N/A' for t_ns": CLEAN + "#N/A,3,0.0\n",
    "'1750000000.5' for t_ns": CLEAN.replace("1750000000000000002", "1750000000.5"),
    "'1,000' for frame_idx": CLEAN.replace(",1,", ',"1,000",'),
    "'1e999999999' for frame_idx": CLEAN.replace(",1,", ",1e999999999,"),
    "'sNaN' for frame_idx": CLEAN.replace(",1,", ",sNaN,"),
    "Line 2 has 4 cells for 3 columns. A comma": CLEAN.replace(".", ","),
    "Line 3 has 2 cells": CLEAN.replace(",-1.5000", ""),
    "Line 2 has a stray quote": CLEAN.replace("0.2500", '"0.2500'),
    "Line 3 holds zero bytes": CLEAN.replace("-1.5", "\0\0"),
    "Line 2 has 0,25 and line 3 has -1.5000": CLEAN.replace("0.2500", '"0,25"'),
    "has 1,250: the mark could": HEADER + '1,0,"1,250"\n2,1,7\n',
    "names frame_idx. Is it the column 'frame_index'?": CLEAN.replace("idx", "index"),
    "names t_ns and frame_idx": BODY,
    "Columns 3 and 4 are both named lift": each_line(lambda line: line + ",Lift"),
    "Line 1 holds data, but the header is line 4": BODY + HEADER + BODY,
    "Line 5 is past the limits": CLEAN + "1" * tables.MAX_LINE_CHARACTERS,
    "The file is empty": "",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_unclear_table_is_refused_with_its_cause(path, cause):
    with pytest.raises(BadInput) as caught:
        read(path, REFUSED[cause])
    assert cause in caught.value.finding.message


def test_rows_past_the_limit_are_refused(path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 3)
    with pytest.raises(BadInput, match="Line 4 is past the limits"):
        read(path, CLEAN)


def test_blank_and_text_cells_are_nan(path):
    rows, _ = read(path, CLEAN.replace("-1.5000", "").replace("0.1250", "#DIV/0!"))
    assert [math.isnan(lift) for *_, lift in rows] == [False, True, True]


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_headerless_log_skips_a_torn_line_and_tells(path, separator):
    lines = ["/my runs, b/tmp\ta.hdf5\t1780315240", "/my ru", "/my runs, b/tmp\tb.hdf5\t1780315241"]
    text = "".join(line.replace("\t", separator) + "\n" for line in lines)
    rows, rules = cells(path, text, ["folder", "name", "time"], header=False, ragged="skip")
    assert (rows, rules) == ([line.split("\t") for line in lines[::2]], ["rows_skipped"])


def test_headerless_log_loses_only_the_line_of_a_stray_quote(path):
    text = 'a\t1\n"b\t2\nc\t3\n'
    found = cells(path, text, ["name", "time"], header=False, ragged="skip")
    assert found == ([["a", "1"], ["c", "3"]], ["rows_skipped"])


def test_typed_file_may_leave_cells_out_and_hold_line_breaks(path):
    text = 'episode,reason\na,"blurred,\nthen dark"\nb'
    found = cells(path, text, ["episode", "reason"], ragged="pad")
    assert found == ([["a", "blurred,\nthen dark"], ["b", ""]], [])


def test_empty_log_and_empty_typed_file_have_no_rows(path):
    assert cells(path, "", ["a", "b"], header=False) == ([], [])
    assert cells(path, "\n", ["a", "b"], ragged="pad") == ([], [])


def test_readers_of_text_load_no_numpy():
    modules = ", ".join(f"robo_assets.formats.{name}" for name in ("tables", "cells", "json_files"))
    check = f"import sys, {modules}; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"
