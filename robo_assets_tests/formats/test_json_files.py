import json
import math

import pytest

from robo_assets.core.errors import BadInput
from robo_assets.formats.json_files import MAX_DEPTH, read_json, read_json_lines

ENTRIES = [{"index": 0, "task": "plier \u2028 la serviette 🤖"}, {"index": 1, "task": "b"}]
LINES = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in ENTRIES)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "file.json").write_bytes(text.encode(encoding))
        return tmp_path / "file.json"

    return save


def test_json_reads_with_a_byte_order_mark_exact_clocks_and_nan(saved):
    value = read_json(saved('\r\n{"t": 1750000000123456789, "std": NaN}\r\n', "utf-16"))
    assert value["t"] == 1750000000123456789
    assert math.isnan(value["std"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "The file is empty"),
        ('{"fps": 30,\n"robot": "so1', "ends in the middle of a value at line 2"),
        ('{"fps": [30,', "ends in the middle of a value"),
        ('{"fps": 30,}', "at line 1, column 1.*no comment.* or trailing comma"),
        ('// note\n{"fps": 30}', "no comment"),
        ('{"fps": 30}\n{"fps": 15}', "More text follows the value at line 2"),
        ('{"fps": 30, "fps": 15}', "'fps' appears twice"),
        ('{"task": "\\ud83e"}', "half a character"),
        ('{"\\ud83e": 1}', "half a character"),
        (f"[{2**64}]", "does not fit 64 bits"),
        (f"[{-(2**63) - 1}]", "does not fit 64 bits"),
        ("9" * 5000, "5000 digits"),
        ("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "nested more than 64 deep"),
        ("[" * 100_000, "nested more than 64 deep"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_json_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(BadInput, match=cause):
        read_json(saved(text))


def test_whole_numbers_of_64_bits_and_a_key_repeated_alike_are_read(saved):
    text = f'{{"a": {2**64 - 1}, "b": {-(2**63)}, "c": [1], "c": [1]}}'
    assert read_json(saved(text)) == json.loads(text)


def test_json_at_the_depth_limit_is_read(saved):
    text = "[" * MAX_DEPTH + "]" * (MAX_DEPTH - 1) + ", []]"
    assert read_json(saved(text)) == json.loads(text)


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        LINES.rstrip(),
        LINES.replace("\n", "\r\n  \r\n"),
        json.dumps(ENTRIES, indent=2),
        "\n".join(json.dumps(entry, indent=2) for entry in ENTRIES),
    ],
)
def test_json_lines_read_alike_however_they_are_laid_out(saved, text):
    findings = []
    assert (read_json_lines(saved(text), findings), findings) == (ENTRIES, [])


def test_cut_last_line_is_left_out_only_if_that_can_be_told(saved):
    path, findings = saved(LINES + '{"index": 2, "ta'), []
    assert read_json_lines(path, findings) == ENTRIES
    assert [(finding.rule, finding.cause[:6]) for finding in findings] == [
        ("last_line_cut", "Line 3")
    ]
    with pytest.raises(BadInput, match="line 3"):
        read_json_lines(path)


def test_broken_line_before_the_last_is_refused(saved):
    with pytest.raises(BadInput, match="line 3"):
        read_json_lines(saved(LINES + '{"index": 2, "ta\n' + LINES), [])
