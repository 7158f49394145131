import errno
import fcntl
import subprocess
import sys

import h5py
import numpy as np
import pytest

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.formats import hdf5


@pytest.fixture
def path(tmp_path):
    with h5py.File(tmp_path / "other.hdf5", "w") as file:
        file["group/values"] = np.arange(4)
    with h5py.File(tmp_path / "demo.hdf5", "w") as file:
        file["data/demo_0/actions"] = np.arange(4000.0)
    return tmp_path / "demo.hdf5"


def refusal(path, use=lambda file: None):
    with pytest.raises(BadInput) as raised, hdf5.open_hdf5(path) as file:
        use(file)
    assert str(path.parent) not in raised.value.finding.cause
    return raised.value.finding


def test_cut_file_is_refused_with_both_sizes(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 7 // 10])
    found = refusal(path)
    assert found.rule == "hdf5_truncated"
    assert f"{len(whole) * 7 // 10:,} of its {len(whole):,} bytes" in found.cause


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        (b"", "file_empty"),
        (b"<html>404</html>", "hdf5_damaged"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "lfs_pointer"),
    ],
)
def test_stand_in_is_named_for_what_it_is(path, content, rule):
    path.write_bytes(content)
    assert refusal(path).rule == rule


def test_damage_met_while_reading_is_bad_input(path):
    path.write_bytes(path.read_bytes().replace(b"SNOD", b"XXXX"))
    assert refusal(path, lambda file: hdf5.group_at(path, file, "data")).rule == "hdf5_damaged"


def test_text_that_is_not_utf8_is_damage(path):
    with h5py.File(path, "a") as file:
        file.attrs["note"] = "plain text"
    path.write_bytes(path.read_bytes().replace(b"plain", b"pl\xffin"))
    assert refusal(path, lambda file: hdf5.text_attribute(file, "note")).rule == "hdf5_damaged"


def test_locked_file_is_a_transient_failure(path):
    with open(path) as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        with pytest.raises(TransientError, match="open for writing"), hdf5.open_hdf5(path):
            pass


def test_file_that_its_writer_never_closed_names_the_tool_that_mends_it(path):
    copy = path.with_name("crashed.hdf5")
    with h5py.File(path, "w", libver="latest") as file:
        file.flush()
        copy.write_bytes(path.read_bytes())
    assert "h5clear" in refusal(copy).remedy


def link(demo, other):
    demo["x"] = h5py.ExternalLink(str(other), "/group")


def soft_link_through_a_link(demo, other):
    demo.file["door"] = h5py.ExternalLink(str(other), "/group")
    demo["x"] = h5py.SoftLink("/door/values")


def storage(demo, other):
    demo.create_dataset("obs/x", (4,), "u1", external=[(str(other), 0, 4)])


def virtual(demo, other):
    layout = h5py.VirtualLayout((4,), "i8")
    layout[:] = h5py.VirtualSource(str(other), "group/values", (4,))
    demo.create_virtual_dataset("x", layout)


def circle(demo, other):
    demo["x"] = h5py.SoftLink("x")


def references(demo, other):
    demo.create_dataset("x", data=[demo["actions"].ref], dtype=h5py.ref_dtype)


@pytest.mark.parametrize(
    ("plant", "words"),
    [
        (link, "data/demo_0/x is a link to another file"),
        (soft_link_through_a_link, "door is a link to another file"),
        (storage, "data/demo_0/obs/x keeps its data in another file"),
        (virtual, "data/demo_0/x is a virtual dataset"),
        (circle, "data/demo_0/x is a link that leads nowhere"),
        (references, "data/demo_0/x holds references"),
    ],
)
def test_group_that_reaches_outside_is_refused(path, plant, words):
    with h5py.File(path, "a") as file:
        plant(file["data/demo_0"], path.with_name("other.hdf5"))
    found = refusal(path, lambda file: hdf5.check_self_contained(path, file["data/demo_0"]))
    assert found.rule == "hdf5_not_contained"
    assert words in found.cause


@pytest.mark.parametrize(
    ("plant", "name"), [(link, "x/values"), (storage, "obs/x"), (virtual, "x")]
)
def test_array_outside_the_file_is_not_read(path, plant, name):
    with h5py.File(path, "a") as file:
        plant(file["data/demo_0"], path.with_name("other.hdf5"))
    found = refusal(path, lambda file: hdf5.array_at(path, file, f"data/demo_0/{name}"))
    assert found.rule == "hdf5_not_contained"


@pytest.mark.parametrize(
    ("stored", "expected"),
    [(["demo_1", "demo_10"], [b"demo_1", b"demo_10"]), (np.array([1, 2], ">i4"), [1, 2]), (3, 3)],
)
def test_array_of_any_type_is_read(path, stored, expected):
    with h5py.File(path, "a") as file:
        file["x"] = stored
    with hdf5.open_hdf5(path) as file:
        assert hdf5.array_at(path, file, "x").tolist() == expected
        assert hdf5.array_at(path, file, "x/y") is None


def test_huge_array_is_refused_from_its_header(path):
    with h5py.File(path, "a") as file:
        file.create_dataset("huge", (10**6, 10**6), "f8", chunks=(10, 10))
    assert "8.0 TB" in refusal(path, lambda file: hdf5.array_at(path, file, "huge")).cause


def test_unknown_compression_is_not_taken_for_damage(path):
    with h5py.File(path, "a") as file:
        packed = file.create_dataset("x", (4,), "u1", compression=399, allow_unknown_filter=True)
        packed.id.write_direct_chunk((0,), b"zip")
    with pytest.raises(TransientError, match="filter 399"), hdf5.open_hdf5(path) as file:
        hdf5.array_at(path, file, "x")


def test_only_what_can_be_shown_is_a_picture_stream(path):
    shapes = {"good": (2, 4, 4, 3), "flat": (2, 0, 4, 3), "vast": (1, 10**5, 10**5, 3), "row": (3,)}
    with h5py.File(path, "a") as file:
        for name, shape in shapes.items():
            file.create_dataset(f"obs/{name}", shape, "u1")
        file["obs/below/null"] = file["obs/null"] = h5py.Empty("u1")
    with hdf5.open_hdf5(path) as file:
        assert list(hdf5.picture_streams(path, file, "obs")) == ["good"]


def test_soft_link_keeps_its_data_in_a_renamed_copy(path):
    with h5py.File(path, "a") as file:
        file["data/demo_0/alias"] = h5py.SoftLink("/data/demo_0/actions")
        file["data/demo_0/itself"] = file["data/demo_0"]
    with hdf5.open_hdf5(path) as file, hdf5.create_hdf5(path.with_name("copy")) as target:
        hdf5.check_self_contained(path, file["data/demo_0"])
        copy = hdf5.copy_group(file["data/demo_0"], target, "demo_5")
        assert copy["alias"][-1] == 3999


def test_failed_write_is_an_os_error_and_never_blames_the_input(path):
    program = """
import resource, sys
from robo_assets.formats import hdf5
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
try:
    with hdf5.create_hdf5(sys.argv[1] + ".copy") as copy, hdf5.open_hdf5(sys.argv[1]) as file:
        hdf5.copy_group(file["data"], copy, "data")
except OSError as cause:
    print(cause.errno, cause.filename)
"""
    ran = subprocess.run([sys.executable, "-Bc", program, path], capture_output=True, text=True)
    assert ran.stdout == f"{errno.EFBIG} {path}.copy\n"
