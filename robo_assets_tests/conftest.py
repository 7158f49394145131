import fcntl
import gc
import os
import shutil
import uuid
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from robo_assets.api import building
from robo_assets.build.execution import scheduler
from robo_assets.catalog import database
from robo_assets.catalog.record_keys import Records
from robo_assets.samples import write_samples
from robo_assets.storage import forget_remote_files
from robo_assets_tests import buckets
from robo_assets_tests.hub import StandInHub
from robo_assets_tests.lab import DirectCommits, InlineEngine, Lab

# As in a worker: `lab.build` runs units in this process.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
# No test may find the user's own keys, or reach a real store or a cloud's metadata address.
for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "HF_TOKEN"))]:
    del os.environ[name]
os.environ |= dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull)
os.environ |= dict.fromkeys(("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"), "true")
os.environ |= {"HF_TOKEN_PATH": os.devnull, "HF_HUB_DISABLE_TELEMETRY": "1"}
gc.set_threshold(50_000)  # as the command does; a full search takes long with torch loaded

_WITH_WORKERS = {"engine", "execution", "records", "releases", "test_build.py", "test_failing.py"}
_WITH_DAGSTER = {"defs", "workspace", "engine", "releases", "test_build.py", "test_failing.py"}
_WITH_DAGSTER |= {"test_live_ui.py", "test_new_source.py", "test_names.py"}

_UNUSED_IN_CHROMIUM = [
    # These cost a second for each new window, mostly for its address bar.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup"),
    *("PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
    # This list replaces Playwright's own, which keeps the browser steady and off the network.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding"),
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "LensOverlay", "MediaRouter"),
    *("OptimizationHints", "NetworkTimeServiceQuerying", "AimEnabled", "PreconnectToSearch"),
]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def inline_engine(request, monkeypatch):
    """Starting workers takes seconds, so only the tests about running builds do it."""
    if _WITH_WORKERS.isdisjoint(request.path.parts[-2:]):
        monkeypatch.setattr(scheduler, "open_engine", lambda *given: InlineEngine())


@pytest.fixture(autouse=True)
def direct_commits(request, monkeypatch):
    """A Dagster run takes a second, so other tests' commands commit as `lab.build` does."""
    is_marked = request.node.get_closest_marker("dagster")
    if _WITH_DAGSTER.isdisjoint(request.path.parts[-2:]) and not is_marked:
        monkeypatch.setattr(building, "_dagster_runs", lambda *given: nullcontext(DirectCommits()))


@pytest.fixture(autouse=True)
def no_fsync(request, monkeypatch):
    """Only the tests of crashes can tell, and waiting for the disk would slow all others."""
    if request.path.parent.name != "records":
        monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="session", autouse=True)
def _catalogs_start_from_an_empty_one(tmp_path_factory):
    """Creating the views, or choosing a compression, takes longer than loading a small home."""
    empty, update = tmp_path_factory.mktemp("catalog") / "empty.duckdb", database.update
    update(empty, Records({}, {}))

    def update_a_copy(path, records):
        if not path.exists():
            shutil.copyfile(empty, path)
        update(path, records)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "update", update_a_copy)
        patch.setitem(database._WRITING, "force_compression", "uncompressed")
        yield


@pytest.fixture(scope="session", autouse=True)
def _small_datasets_are_encoded_once(tmp_path_factory):
    """The same settings give the same bytes, and hundreds of tests ask for the same few."""
    from robo_assets.samples.lerobot import SampleDataset

    originals, write = {}, SampleDataset.write

    def write_a_copy(sample, folder):
        if sum(sample.lengths) * sample.height * sample.width > 2_000_000:
            return write(sample, folder)
        if repr(sample) not in originals:
            originals[repr(sample)] = write(sample, tmp_path_factory.mktemp("dataset"))
        shutil.copytree(
            originals[repr(sample)], folder, copy_function=shutil.copyfile, dirs_exist_ok=True
        )
        return folder

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SampleDataset, "write", write_a_copy)
        yield


@pytest.fixture(autouse=True)
def own_config_folder(tmp_path_factory, monkeypatch):
    """No test reads or writes the transforms that the real user has allowed."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "config"))


@pytest.fixture
def lab(tmp_path):
    return Lab.create(tmp_path / "home")


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """Its port, and a client."""
    if not buckets.minio_program():
        pytest.skip("needs MinIO: `make minio` installs it")
    with buckets.running_minio(tmp_path_factory.mktemp("minio")) as port:
        yield port, buckets.s3_client(port)


@pytest.fixture
def bucket(minio, tmp_path, monkeypatch):
    """An empty bucket, to which both s3:// and gs:// lead."""
    with closing(buckets.Bucket(*minio, f"lab-{uuid.uuid4().hex[:8]}")) as made:
        _lead_to(made, tmp_path, monkeypatch)
        yield made


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with closing(StandInHub()) as made:
        _lead_to(made, tmp_path, monkeypatch)
        yield made


def _lead_to(server, tmp_path, monkeypatch):
    forget_remote_files()
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("ROBO_ASSETS_DOWNLOADS", str(tmp_path / "downloads"))


@pytest.fixture
def campaign(lab):
    from robo_assets_tests.mimicgen_campaign import Campaign

    return Campaign(lab)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "baselines").is_dir():
        pytest.skip("needs the original scripts and real recordings in ../shared")
    return folder


@pytest.fixture(scope="session")
def demo_home(tmp_path_factory):
    """The demo, as a Lab, built once for all of xdist's workers. Copy it before any change."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    lab, built = Lab(folder / "demo" / "home"), folder / "demo.built"
    with open(folder / "demo.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not built.exists():
            write_samples(lab.raw)
            assert set(lab.build().outcomes.values()) == {"built"}
            built.touch()
    return lab


@pytest.fixture(scope="module")
def chromium():
    """It ends with the module, since Playwright's event loop would get in the way of others."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    flags.append(f"--disable-features={','.join(_UNUSED_IN_CHROMIUM)}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A page in headless Chromium, which shares no storage with any other."""
    with chromium.new_context(viewport={"width": 1600, "height": 1000}) as context:
        yield context.new_page()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, as many tests wait for a server or a sensor."""
    return (os.cpu_count() or 1) + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The browser's tests are the longest, so they start first."""
    items.sort(key=lambda item: item.path.name != "test_live_ui.py")
    for item in items:
        if item.path.parent.name == "benchmarks":
            item.add_marker(pytest.mark.slow)
