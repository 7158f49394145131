import os

import pytest

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.formats.text import read_text
from robo_assets.storage.files import check_file, reading

TEXT = "tâche,größe\nplier,3\n"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.csv"


def refusal(path, **options):
    with pytest.raises(BadInput) as caught:
        read_text(path, **options)
    assert caught.value.finding.path == str(path)
    return caught.value.finding


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
)
def test_unicode_reads_alike_in_any_encoding_and_line_end(path, encoding, line_end):
    path.write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(path) == TEXT


def test_windows_1252_is_refused_with_its_line_unless_it_is_asked_for(path):
    path.write_bytes(("a\n" + TEXT).encode("cp1252"))
    assert refusal(path).cause == "Line 2 is not valid UTF-8."
    assert "CSV UTF-8" in refusal(path).remedy
    assert read_text(path, encoding="cp1252") == "a\n" + TEXT


@pytest.mark.parametrize(
    "text",
    ["a,cassé", "a,cassée", "cassé\n", "a\tcassé\n" + "\0" * 200, "1,2\n" * 300_000 + "3,pièce\n"],
    ids=["last byte", "last but one", "short", "power cut", "late"],
)
def test_one_windows_1252_letter_is_found_wherever_it_stands(path, text):
    path.write_bytes(text.encode("cp1252"))
    line = len(text.rstrip("\0").splitlines())
    assert refusal(path).cause == f"Line {line:,} is not valid UTF-8."


@pytest.mark.parametrize(
    "text", ["# ÀÉÎ\n[yor]\nstride = 5\n", "25°C ±2 µm\n", "a,cassé\n" + "\0" * 200]
)
def test_valid_utf_8_is_never_read_as_anything_else(path, text):
    path.write_bytes(text.encode())
    assert read_text(path) == text


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_read_up_to_a_power_cut(path, encoding):
    path.write_bytes(TEXT.encode(encoding) + bytes(200))
    assert read_text(path) == TEXT + "\0" * 100


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_character_cut_in_two_is_refused_with_its_line(path, encoding):
    path.write_bytes("a\ngröß".encode(encoding)[:-1])
    assert refusal(path).cause == f"Line 2 is not valid {encoding.upper()}."


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        (LFS_POINTER, "lfs_pointer"),
        (b"PK\x03\x04workbook", "not_text"),
        (b"\xef\xbb\xbfgr\xf6\xdfe\n", "text_encoding"),
        ("a,b\n\ud83e,c\n".encode("utf-16", "surrogatepass"), "text_encoding"),
        (b"\x81\x8d\x8f\n", "text_encoding"),
        (b"x" * 1001, "file_too_large"),
    ],
)
def test_what_is_not_text_is_refused_by_name(path, content, rule):
    path.write_bytes(content)
    assert refusal(path, max_bytes=1000).rule == rule


def test_absent_file_dangling_link_and_pipe_are_named(tmp_path):
    (tmp_path / "link").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    rules = [refusal(tmp_path / name).rule for name in ("absent", "link", "pipe")]
    assert rules == ["file_missing", "broken_link", "not_a_file"]


def test_empty_file_is_empty_text_but_no_recording(path):
    path.touch()
    assert read_text(path) == ""
    with pytest.raises(BadInput, match="The file is empty"):
        check_file(path)


def test_disk_error_is_not_blamed_on_the_data(path):
    with pytest.raises(TransientError, match="Input/output error"), reading(path):
        raise OSError(5, "Input/output error")
