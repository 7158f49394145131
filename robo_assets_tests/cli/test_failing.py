"""Writes that fail, pipes in files' places, and locales that are not UTF-8."""

import csv
import io
import json
import os
import resource
from functools import partial

import pytest

from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.meddling import write_clips

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
REASON = "Zoë 折 🦾"


def run(lab, *arguments, **options):
    process = lab.spawn(*arguments, **{"text": False} | options)
    try:
        printed, told = process.communicate(timeout=180)
    finally:
        process.kill()
    assert b"Traceback" not in told and b"Exception ignored" not in told, told.decode()
    return process.returncode, printed, told.decode()


def run_with_file_limit(lab, size, *arguments):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
    status, _, told = run(lab, *arguments, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert status == 1, told
    return told


def visible(lab):
    return {name: data for name, data in tree(lab.root).items() if ".robo-assets/" not in name}


@pytest.fixture(scope="module")
def _built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("built") / "home")
    write_clips(lab, episodes=1)
    lab.build()
    lab.sql("SELECT 1")
    return lab


@pytest.fixture
def built(_built, lab):
    return _built.copy_to(lab)


@pytest.mark.parametrize(
    ("arguments", "named"), [("init", "robo_assets.toml"), ("demo", ".robo-assets/demo/raw")]
)
def test_failed_first_write_names_its_file_and_leaves_no_half(lab, arguments, named):
    assert f"{lab.root / named}: " in run_with_file_limit(lab, 1000, arguments)
    assert visible(lab) == {}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("report", "report.html"),
        ("exclude keygrip/t0/episode_0 --reason blurred", "exclusions.csv"),
        ("snapshot create one", "snapshots/"),
        ("snapshot create one --copy", "snapshots/"),
    ],
)
def test_failed_write_names_its_file_and_changes_nothing(built, arguments, named):
    before = visible(built)
    assert f"error: {built.root}/{named}" in run_with_file_limit(built, 20, *arguments.split())
    assert visible(built) == before


def test_failed_convert_names_its_record(built):
    folders = "--data-root", built.raw / "keygrip", "--cache-dir", built.root / "cache"
    assert "conversions.json: " in run_with_file_limit(built, 20, "convert", "clips", *folders)
    assert not list(built.home.records.glob("*conversions.json*"))


def test_failed_watch_leaves_whole_lines(lab):
    running = lab.raw / "mimicgen/w0/w0/tmp"
    running.mkdir(parents=True)
    for second in (1, 2):
        (running / f"date_01_02_2026_time_10_00_0{second}.hdf5").touch()
    times = lab.raw / "mimicgen/episode_times.tsv"
    lab.cli("watch", "--once")
    first, second = times.read_bytes().splitlines(keepends=True)
    times.unlink()
    assert f"{times}: " in run_with_file_limit(lab, len(first + second) - 4, "watch", "--once")
    assert times.read_bytes() == first


@pytest.mark.parametrize("arguments", [["--help"], ["sql", "FROM range(9999)"], ["status"]])
def test_full_standard_output_is_named(built, arguments):
    with open("/dev/full", "w") as full:
        status, _, told = run(built, *arguments, stdout=full)
    assert status == 1 and "standard output: No space" in told


@pytest.mark.parametrize("make", [os.mkfifo, partial(os.symlink, "/dev/zero")])
@pytest.mark.parametrize(
    "pattern", ["raw/**/00001.png", "out/**/*.pt", "snapshots/**/*.pt", "snapshots/*/snapshot.json"]
)
def test_verify_reports_a_pipe_or_a_device(built, pattern, make):
    built.cli("snapshot", "create", "one")
    [path] = built.root.glob(pattern)
    path.parent.chmod(0o755)
    path.unlink()
    make(path)
    status, printed, _ = run(built, "verify", "--format", "json")
    assert status == 1
    assert [row["path"] for row in json.loads(printed)] == [built.home.relative(path)]


@pytest.mark.parametrize(
    "name", ["robo_assets.toml", "exclusions.csv", ".robo-assets/conversions.json"]
)
def test_pipe_in_place_of_a_file_of_the_home_is_named(built, name):
    (built.root / name).unlink(missing_ok=True)
    os.mkfifo(built.root / name)
    status, _, told = run(built, "status")
    assert status and f"{name}: This is a folder, a pipe or a device." in told


@pytest.mark.parametrize(
    "environment", [ASCII_LOCALE, {"PYTHONIOENCODING": "latin-1"}], ids=["ascii", "latin-1"]
)
def test_rows_keep_their_letters_in_any_locale(lab, environment):
    def printed(format):
        query = f"SELECT '{REASON}' AS reason"
        status, printed, _ = run(lab, "sql", query, "--format", format, env=environment)
        assert status == 0
        return printed

    assert json.loads(printed("json")) == [{"reason": REASON}]
    assert list(csv.reader(io.StringIO(printed("csv").decode()))) == [["reason"], [REASON]]
    assert printed("table").splitlines()[-1] in (REASON.encode(), b"Zo\xeb \\u6298 \\U0001f9be")


def test_file_names_mean_the_same_in_any_locale(lab):
    write_clips(lab, episodes=1)
    (lab.raw / "keygrip/t0").rename(lab.raw / "keygrip/折")
    lab.build()
    status, printed, _ = run(lab, "status", "--format", "json", env=ASCII_LOCALE)
    assert status == 0 and [row["state"] for row in json.loads(printed)] == ["fresh"]
    assert run(lab, "verify", env=ASCII_LOCALE)[0] == 0
