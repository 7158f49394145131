import os
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robo_assets.core.errors import UsageError
from robo_assets.labs.mimicgen.clock import true_times
from robo_assets.labs.mimicgen.times_file import Sighting, read_times_file
from robo_assets.samples.mimicgen import START, SampleWorker
from robo_assets_tests.mimicgen_campaign import A, B

SEOUL = timezone(timedelta(hours=9))


def without_mtimes(campaign):
    lines = campaign.tsv.read_text().splitlines()
    campaign.tsv.write_text("".join(line.rpartition("\t")[0] + "\t1.78E+09\n" for line in lines))


def test_table_holds_each_demo_with_its_time_and_source(campaign, lab):
    campaign.finished(A, [10, 30], [2, 11])
    lab.build("episode_times")
    assert pq.read_table(campaign.out / f"episode_times/{A}.parquet").to_pylist()[1] == {
        "episode_id": f"mimicgen/{A}#demo_1",
        "worker": A,
        "demo": "demo_1",
        "t": START + 30,
        "source_demo": "demo_11",
        "source_object": "can",
        "num_frames": 12,
        "target": "teapot_6",
    }


def test_padded_episode_sorts_last_east_of_utc(campaign, lab):
    campaign.finished(A, [10, 30], missed=1, zone=SEOUL)
    campaign.finished(B, [20], zone=SEOUL)
    built = lab.build()
    assert campaign.seconds == [10, 20, 35]
    assert [A in found.path for found in built.found("times_padded")] == [True]


def test_padded_time_is_pinned_at_first_sight(campaign, lab):
    worker = campaign.finished(A, [10, 30], missed=1)
    lab.build()
    os.utime(worker.merged, (START + 9999,) * 2)
    lab.build(force=True)
    assert campaign.seconds == [10, 35]
    campaign.append(worker.line(START + 30))
    assert not lab.build().found("times_padded")
    assert campaign.seconds == [10, 30]


def test_padded_demo_never_sorts_before_an_earlier_one(campaign, lab):
    os.utime(campaign.finished(A, [10, 30], missed=1).merged, (0, 0))
    lab.build()
    assert campaign.column("demo") == ["demo_0", "demo_1"]


def test_failures_are_not_successes(campaign, lab):
    campaign.append(campaign.finished(A, [10, 30]).line(START + 5, "tmp_failed"))
    assert not lab.build().found("times_uncertain")
    assert campaign.seconds == [10, 30]


def test_more_names_than_demos_pairs_the_earliest_and_says_so(campaign, lab):
    campaign.append(campaign.finished(A, [10, 30]).line(START + 20))
    assert "2 demos, and episode_times.tsv has 3" in lab.build().found("times_uncertain")[0].cause
    assert campaign.seconds == [10, 20]


def test_further_polls_of_known_names_leave_everything_fresh(campaign, lab):
    worker = campaign.finished(A, [10, 30])
    lab.build()
    campaign.append(f"/runs/{A}/{A}/tmp\t{worker.file_name(START + 30)}\t{START + 34}\n")
    assert set(lab.status().values()) == {"fresh"}


def test_unknown_zone_is_a_warning_until_it_is_configured(campaign, lab):
    campaign.finished(A, [10, 30], zone=SEOUL)
    without_mtimes(campaign)
    assert lab.build().found("timezone_unknown")
    for zone in ("+09:00", "Asia/Seoul"):
        campaign.configure(timezone=zone)
        assert not lab.build().found("timezone_unknown")
        assert campaign.seconds == [10, 30]


def test_configured_zone_wins_over_the_mtimes_with_a_warning(campaign, lab):
    campaign.finished(A, [10])
    campaign.configure(timezone="-01:00")
    assert lab.build().found("timezone_contradicted")
    assert campaign.seconds == [3610]


def test_zone_that_does_not_exist_is_a_usage_error(campaign, lab):
    campaign.configure(timezone="Asia/Soul")
    with pytest.raises(UsageError, match="Asia/Soul"):
        lab.build()


def test_line_cut_in_its_mtime_borrows_the_zone(campaign, lab):
    campaign.finished(A, [10, 30], zone=SEOUL)
    campaign.tsv.write_text(campaign.tsv.read_text()[:-4])
    assert lab.build().found("timezone_borrowed")
    assert campaign.seconds == [10, 30]


@pytest.mark.parametrize("configured", [None, ZoneInfo("Europe/Berlin")])
def test_order_survives_the_end_of_summer_time(tmp_path, configured):
    worker = SampleWorker(tmp_path, A, ZoneInfo("Europe/Berlin"))
    change = datetime(2026, 10, 25, 1, tzinfo=UTC).timestamp()
    times = [change - 600, change + 300]  # 02:50, and then 02:05
    (tmp_path / "tsv").write_text("".join(map(worker.line, times)))
    found = true_times(read_times_file(tmp_path / "tsv").successes, configured)[A]
    assert (found.epochs, found.doubt) == (times, None)


@given(
    st.integers(-48, 56),
    st.dictionaries(st.integers(0, 10**6), st.integers(0, 400), min_size=1, max_size=20),
)
def test_any_zone_is_found_from_mtimes(quarters, lag_by_second):
    names = {
        str(second): Sighting(START + second + 900 * quarters, START + second + lag)
        for second, lag in lag_by_second.items()
    }
    epochs = true_times({A: names}, None)[A].epochs
    assert epochs == [START + second for second in sorted(lag_by_second)]


def test_column_of_poll_times_is_not_taken_for_mtimes():
    names = {str(n): Sighting(START + 437 * n, START + 20_000) for n in range(30)}
    assert true_times({A: names}, None)[A].doubt == "offset_unknown"


def rows(form):
    return lambda text: "".join(form.format(*line.split("\t")) for line in text.splitlines())


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (str, "utf-8-sig"),
        (rows("{}\t{}\t{}\r\n"), "utf-16"),
        (rows("{};{};{},25\n"), "utf-8"),
        (rows('"{}","{}","{}"\n\n'), "utf-8"),
        (rows("7\t{2}\t{1}\t{0}/\tnote\n"), "utf-8"),
        (rows("{}   {}  {}\n"), "utf-8"),
        (lambda text: text.replace("\t1780000", "\t1.780.000."), "utf-8"),
        (lambda text: text.replace("/", "\\"), "utf-8"),
        (lambda text: f"Campaign 3\nFolder\tName\tMtime\n{text}/runs/{A}/{A}/tmp\tdate_0", "utf-8"),
    ],
)
def test_tsv_as_people_save_it_gives_the_same_times(tmp_path, change, encoding):
    times = [START + 10, START + 30]
    text = "".join(map(SampleWorker(tmp_path, A, SEOUL).line, times))
    (tmp_path / "tsv").write_bytes(change(text).encode(encoding))
    found = true_times(read_times_file(tmp_path / "tsv").successes, None)
    assert {name: (one.epochs, one.doubt) for name, one in found.items()} == {A: (times, None)}


def test_absent_or_foreign_tsv_fails_and_an_empty_one_pads(campaign, lab):
    campaign.finished(A, [10])
    campaign.tsv.unlink()
    assert lab.build().found("times_missing")
    campaign.tsv.write_text("a\tb\tc\n")
    assert lab.build().found("times_unreadable")
    assert not campaign.out.exists()
    campaign.tsv.write_text("")
    assert lab.build().found("times_padded")
    assert campaign.seconds == [15]
