import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from robo_assets.sets.statistics import Tally, exact_statistics

VALUE = st.floats(-4096, 4096, width=32) | st.sampled_from([0.0, -0.0, 1.0, 1.0000001192092896])
PARTS = st.lists(st.lists(st.tuples(VALUE, VALUE), min_size=1, max_size=30), min_size=1, max_size=4)


@settings(max_examples=40)
@given(parts=PARTS)
def test_tallies_give_numpys_statistics_of_all_the_frames(tmp_path_factory, parts):
    folder = tmp_path_factory.mktemp("tallies")
    for number, part in enumerate(parts):
        tally = Tally(folder / str(number // 2))
        tally.add(np.array(part, np.float32))
        tally.flush()
    stats = msgspec.to_builtins(exact_statistics(list(folder.iterdir()), 2))
    values = np.concatenate(parts)
    assert (stats["min"], stats["max"]) == (values.min(0).tolist(), values.max(0).tolist())
    assert stats["count"] == [len(values)]
    expected = {f"q{n:02}": np.quantile(values, n / 100, axis=0) for n in (1, 10, 50, 90, 99)}
    for name, value in (expected | {"mean": values.mean(0), "std": values.std(0)}).items():
        np.testing.assert_allclose(stats[name], value, rtol=1e-12, atol=1e-9, err_msg=name)


def test_any_number_of_columns_is_tallied(tmp_path):
    values = np.arange(900, dtype=np.float32).reshape(3, 300)
    (tally := Tally(tmp_path / "tally")).add(values)
    tally.flush()
    stats = exact_statistics([tally.path], 300)
    assert (stats.q50, stats.count) == (values[1].tolist(), [3])
