import os
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from robo_assets.core.errors import BadInput
from robo_assets.formats.pt.tensors import PtWriter, TensorSpec, read_pt, write_pt

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


def numbers(shape, dtype="uint8"):
    return np.asarray(np.random.default_rng(0).integers(0, 100, shape)).astype(dtype)


@pytest.mark.parametrize("mmap", [False, True])
def test_torch_loads_every_dtype_and_shape(tmp_path, mmap):
    arrays = {dtype: numbers((3, 2, 5), dtype) for dtype in DTYPES}
    arrays |= {"scalar": numbers(()), "empty": numbers((0, 4)), "вид": numbers((4, 6)).T}
    write_pt(tmp_path / "a.pt", arrays)
    loaded = torch.load(tmp_path / "a.pt", weights_only=True, mmap=mmap)
    ours = read_pt(tmp_path / "a.pt")
    assert list(loaded) == list(ours) == list(arrays)
    for key, array in arrays.items():
        np.testing.assert_array_equal(loaded[key].numpy(), array, strict=True)
        np.testing.assert_array_equal(ours[key], array, strict=True)
        assert loaded[key].is_contiguous()
        assert loaded[key].untyped_storage().nbytes() == array.nbytes


def test_an_array_is_a_bare_tensor_with_valid_checksums(tmp_path):
    array = numbers((7, 3), "float32")
    write_pt(tmp_path / "a.pt", array)
    assert torch.equal(torch.load(tmp_path / "a.pt", weights_only=True), torch.from_numpy(array))
    assert zipfile.ZipFile(tmp_path / "a.pt").testzip() is None
    assert not read_pt(tmp_path / "a.pt").flags.writeable


def test_every_way_of_writing_gives_the_same_bytes(tmp_path):
    array = numbers((5, 300_000))
    specs = {"frames": TensorSpec(array.shape, np.uint8)}
    (tmp_path / "whole").write_bytes(bytes(2_000_000))
    write_pt(tmp_path / "whole", {"frames": array})
    with PtWriter(tmp_path / "appended", specs) as writer:
        writer.append(array[0], "frames")
        writer.append(array[1:], "frames")
    for row in (3, 0, 4, 2, 1):
        with PtWriter(tmp_path / "scattered", specs, seal=False) as writer:
            writer.write_at(row * 300_000, array[row].data, "frames")
    with PtWriter(tmp_path / "scattered", specs, seal=False) as writer:
        writer.seal_written()
    assert len({file.read_bytes() for file in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        (numbers((1, 3)), "only 3 bytes"),
        (numbers((3, 3)), "lie outside"),
        (numbers((3, 2)), "are not rows"),
        (numbers((2, 3), "int8"), "are not rows"),
    ],
)
def test_wrong_rows_never_give_a_file_that_loads(tmp_path, rows, complaint):
    spec = TensorSpec((2, 3), np.uint8)
    with pytest.raises(ValueError, match=complaint), PtWriter(tmp_path / "a", spec) as writer:
        writer.append(rows)
    with pytest.raises(BadInput):
        read_pt(tmp_path / "a")


@pytest.fixture
def sparse_file(tmp_path):
    """In memory if it can be: reading the holes of a file on a disk fills the page cache."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if sys.platform == "linux" else tmp_path) as at:
        yield Path(at, "a.pt")


def test_a_tensor_may_pass_four_gigabytes(sparse_file):
    size = 2**32 + 5
    specs = {"big": TensorSpec((size,), np.uint8), "after": TensorSpec((2,), np.uint8)}
    with PtWriter(sparse_file, specs, seal=False) as writer:
        writer.write_at(size - 1, memoryview(b"\x07"), "big")
        writer.write_at(0, memoryview(b"\x08\x09"), "after")
        writer.seal_written()
    mapped = torch.load(sparse_file, weights_only=True, mmap=True)
    for loaded in (mapped, read_pt(sparse_file)):
        assert (len(loaded["big"]), loaded["big"][-1]) == (size, 7)
        assert loaded["after"].tolist() == [8, 9]


def test_views_saved_by_torch_are_read(tmp_path):
    base = torch.arange(24.0).reshape(4, 6)
    saved = {"rows": base[1:3], "turned": base.T, "steps": base[:, ::2], "one": base[2, 3]}
    torch.save(saved, tmp_path / "a.pt")
    for key, array in read_pt(tmp_path / "a.pt").items():
        np.testing.assert_array_equal(array, saved[key].numpy(), strict=True)


def test_a_pickle_that_names_code_is_refused_and_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"action": MakesFolder()}, tmp_path / "a.pt")
    with pytest.raises(BadInput, match="more than tensors"):
        read_pt(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


def test_a_damaged_file_is_refused_or_keeps_its_shape(tmp_path):
    path = tmp_path / "a.pt"
    write_pt(path, {"action": numbers((4, 2))})
    whole = path.read_bytes()
    refused = 0
    for position in range(len(whole)):
        flipped = whole[:position] + bytes([whole[position] ^ 0x81]) + whole[position + 1 :]
        for damaged in (whole[:position], flipped):
            path.unlink()
            path.write_bytes(damaged)
            try:
                assert read_pt(path)["action"].shape == (4, 2)
            except BadInput:
                refused += 1
    assert refused > len(whole)
