import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robo_assets.core.errors import BadInput
from robo_assets.formats import parquet
from robo_assets.formats.parquet import integers, iter_images, matrix, read_rows


@pytest.fixture
def path(tmp_path):
    rows = range(50)
    columns = {"n": rows, "pair": [[n, -n] for n in rows], "image": [bytes([n]) for n in rows]}
    pq.write_table(pa.table(columns), tmp_path / "rows.parquet", row_group_size=20)
    return tmp_path / "rows.parquet"


@pytest.mark.parametrize(("start", "stop"), [(0, 50), (19, 21), (20, 40), (37, 50), (49, 50)])
def test_rows_are_found_across_row_groups(path, start, stop):
    table = read_rows(path, ["pair"], start, stop, optional=["n", "absent"])
    assert integers(table, "n", path).tolist() == list(range(start, stop))
    assert matrix(table, "pair", path).tolist() == [[n, -n] for n in range(start, stop)]
    assert list(iter_images(path, "image", start, stop)) == [bytes([n]) for n in range(start, stop)]


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float64()), pa.large_list(pa.int16()), pa.list_(pa.float32(), 2)]
)
def test_any_list_of_numbers_is_a_float32_matrix_with_nan_for_blanks(kind):
    values = matrix(pa.table({"a": pa.array([[0, 0], [1, 2], [3, None]], kind)})[1:], "a", "f")
    np.testing.assert_array_equal(values, np.array([[1, 2], [3, np.nan]], np.float32), strict=True)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([[1.0], None], "blank in 1 of 2 rows"),
        ([[1.0], [1.0, 2.0]], "from 1 to 2 numbers"),
        (["1", "2"], "holds string"),
        ([[1, 2], [3, 4]], "where one belongs"),
        ([1.0, 1.5], "holds 1.5"),
    ],
)
def test_a_column_of_another_shape_is_refused_by_name(cells, words):
    with pytest.raises(BadInput, match=f"'a'.*{words}"):
        integers(pa.table({"a": cells}), "a", "f")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda content: b"a,b\n1,2\n", "not a Parquet file"),
        (lambda content: content[:-9], "cut off"),
        (lambda content: content[:4] + bytes(200) + content[204:], "damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(path, spoil, words):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(BadInput, match=words):
        read_rows(path, ["n"])


def test_a_misspelt_column_and_rows_past_the_end_are_refused(path):
    with pytest.raises(BadInput, match="only n, pair, image"):
        read_rows(path, ["pairs"])
    with pytest.raises(BadInput, match="50 rows, but 51"):
        read_rows(path, ["n"], 40, 51)


def test_a_file_over_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_ROWS", 39)
    with pytest.raises(BadInput, match="the limit is 39"):
        read_rows(path, ["pair"])
