import signal
from datetime import timedelta, timezone

import pytest

from robo_assets.labs.mimicgen.poller import Poller
from robo_assets.samples.mimicgen import START, SampleWorker
from robo_assets_tests.mimicgen_campaign import A, B, Campaign


@pytest.fixture
def campaign(lab):
    return Campaign(lab)


@pytest.fixture
def worker(campaign):
    worker = SampleWorker(campaign.root, A, timezone(timedelta(hours=5, minutes=30)))
    worker.start()
    worker.attempt(START + 10)
    return worker


def line(worker, second):
    return f"{worker.run}/tmp\t{worker.file_name(START + second)}\t{START + second}\n"


def test_watched_campaign_is_selected_in_true_order(campaign, lab, worker):
    other = SampleWorker(campaign.root, B, worker.zone)
    other.start()
    for who, second, success in [(other, 15, False), (other, 20, True), (worker, 30, True)]:
        who.attempt(START + second, success=success)
        assert lab.cli("watch", "--once").exit_code == 0
    worker.merge(START + 31)
    other.attempt(START + 40)  # merged before the next poll
    other.merge(START + 41)
    assert f"{A}: finished, 2 episodes seen" in lab.cli("watch", "--once").stdout
    assert campaign.tsv.read_text() == line(worker, 10) + line(other, 20) + line(worker, 30)
    lab.build()
    assert campaign.seconds == [10, 20, 30, 41]
    assert [demos[0] for demos in campaign.shards.values()] == [10, 20, 30, 40]


def test_it_runs_without_a_home_until_it_is_stopped(campaign, lab, worker, tmp_path):
    nowhere = tmp_path / "nowhere"
    arguments = ["--run-root", campaign.root, "--interval", 0.02, "--home", nowhere]
    with lab.spawn("watch", *arguments) as process:
        try:
            assert str(campaign.tsv) in process.stdout.readline()
            assert process.stdout.readline() == f"{A}: running, 1 episode seen\n"
            worker.attempt(START + 20)
            assert process.stdout.readline() == f"{A}: running, 2 episodes seen\n"
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    names = [row.split("\t")[1] for row in campaign.tsv.read_text().splitlines()]
    assert names == [worker.file_name(START + 10), worker.file_name(START + 20)]
    assert not nowhere.exists()


def test_restart_after_a_cut_line_starts_a_new_one(campaign, lab, worker):
    campaign.tsv.write_text(line(worker, 10)[:-25])
    lab.cli("watch", "--once")
    assert campaign.tsv.read_text() == f"{line(worker, 10)[:-25]}\n{line(worker, 10)}"


def test_file_that_is_still_being_written_is_recorded_by_name(campaign, lab, worker):
    (worker.run / "tmp" / worker.file_name(START + 20)).touch(0o000)
    (worker.run / "tmp" / ".nfs0001").touch()
    assert "2 episodes seen" in lab.cli("watch", "--once").stdout


def test_names_outlive_a_time_when_the_file_cannot_be_written(campaign, worker):
    poller = Poller(campaign.root)
    campaign.tsv.unlink()
    campaign.tsv.mkdir()
    poller.poll()
    with pytest.raises(IsADirectoryError):
        poller.save()
    worker.merge(START + 11)
    campaign.tsv.rmdir()
    poller.save()
    assert campaign.tsv.read_text() == line(worker, 10)


def test_deleted_file_is_filled_again(campaign, worker):
    poller = Poller(campaign.root)
    for turn in range(3):
        poller.poll()
        poller.save()
        if turn == 0:
            campaign.tsv.unlink()
    assert campaign.tsv.read_text() == line(worker, 10)


def test_utf16_file_is_not_appended_to(campaign, lab, worker):
    campaign.tsv.write_text("x\n", encoding="utf-16")
    ran = lab.cli("watch", "--once")
    assert (ran.exit_code, campaign.tsv.read_text(encoding="utf-16")) == (1, "x\n")
    assert "Save it as UTF-8" in ran.stderr


def test_variant_names_another_campaign(lab):
    lab.configure('[mimicgen.variants.june]\nraw = "june"')
    (lab.root / "june").mkdir()
    assert "No workers yet" in lab.cli("watch", "--once", "--variant", "june").stdout
    assert (lab.root / "june/episode_times.tsv").exists()
    assert "Did you mean 'june'?" in lab.cli("watch", "--variant", "jun").stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "is not a folder"),
        (["--run-root", "absent"], "does not exist"),
        (["--home", "absent"], "--run-root"),
        (["--interval", "nan"], "--interval"),
    ],
)
def test_wrong_usage_is_told(lab, arguments, words):
    ran = lab.cli("watch", "--once", *arguments)
    assert ran.exit_code == 2
    assert words in ran.stderr
