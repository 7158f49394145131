"""The real SO-100 set goes from a search to an export that lerobot opens, in two browsers.

Selenium drives them, as Playwright needs a Firefox of its own.
"""

import os
import shutil
import subprocess
from pathlib import Path

import huggingface_hub
import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import element_to_be_clickable
from selenium.webdriver.support.ui import Select, WebDriverWait

import robo_assets
from robo_assets.search.settings import SUGGESTED_MODEL
from robo_assets_tests.lab import Lab
from robo_assets_tests.review.conftest import serving

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).resolve().parents[2]
DATASET = "raw/lerobot/phospho/bounding-box-test1"


def firefox():
    folder = CHECKOUT / ".venv/firefox/bin"
    if not (folder / "geckodriver").exists():
        pytest.skip("needs Firefox: `make firefox` installs it")
    options = webdriver.FirefoxOptions()
    options.binary_location = str(folder / "FirefoxApp/firefox")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(str(folder / "geckodriver")))


def chromium():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["--headless", "--disable-gpu", "--disable-background-networking"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@pytest.fixture(scope="module")
def embedded(shared, tmp_path_factory):
    weights = huggingface_hub.try_to_load_from_cache(SUGGESTED_MODEL, "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip(f"needs {SUGGESTED_MODEL}: `make search-model` downloads it")
    lab = Lab.create(tmp_path_factory.mktemp("embedded") / "home")
    shutil.copytree(shared / "real" / DATASET, lab.root / DATASET)
    lab.configure(f'[search]\nmodel = "{Path(weights).parent}"\nframes = 1\n')
    robo_assets.Home(lab.root).build("embeddings")
    return lab


@pytest.fixture(scope="module", params=[firefox, chromium])
def exported(request, embedded, tmp_path_factory):
    """The home, the episodes that the list showed last, and the page's line of code."""
    lab = embedded.copy_to(Lab.create(tmp_path_factory.mktemp("exported") / "home"))
    with serving(lab) as server, request.param() as browser:
        browser.set_window_size(1400, 1000)
        browser.get(server.origin)
        return lab, *search_and_export(browser)


def search_and_export(browser):
    def find(path):
        return WebDriverWait(browser, 180, 0.1).until(element_to_be_clickable((By.XPATH, path)))

    def button(text):
        return find(f"//button[starts-with(., '{text}')]")

    find("//*[@id='count'][.='20 episodes']")
    find("//*[@id='search']").send_keys("a robot arm on a table")
    button("In pictures").click()
    Select(find("//*[@id='top']")).select_by_value("10")
    find("//*[@id='count'][.='10 episodes']")
    found = [code.text for code in browser.find_elements(By.CSS_SELECTOR, ".episode code")]

    find("//a[contains(@class, 'open')]").click()
    first_step = find("//*[@id='step']/b").text
    browser.switch_to.active_element.send_keys(Keys.ARROW_RIGHT)
    find(f"//*[@id='step']/b[.!='{first_step}']")
    is_drawn = """const canvas = document.querySelector(".cameras canvas");
        return canvas.getContext("2d").getImageData(0, 0, 99, 99).data.some(Boolean)"""
    WebDriverWait(browser, 60).until(lambda _: browser.execute_script(is_drawn))
    find("//a[.='← Episodes']").click()

    find("//*[@id='count'][.='10 episodes']")
    button("Save as a set").click()
    find("//label[contains(@class, 'name-field')]/input").send_keys("found")
    find("//label[contains(., 'LeRobot v3.0')]/input").click()
    find("//*[@id='verdict'][.='No conflicts']")
    button("Save and build").click()
    find("//*[contains(text(), 'The build is done')]")
    return found, find("//pre[contains(., 'LeRobotDataset')]").text


def test_the_export_holds_the_episodes_that_the_search_found(exported):
    lab, found, _ = exported
    query = "SELECT DISTINCT episode_id FROM lineage WHERE asset = 'lerobot_v3'"
    assert len(found) == 10
    assert sorted(name for (name,) in lab.sql(query)) == sorted(found)


def test_lerobot_opens_it_with_the_line_that_the_page_gives(exported):
    lab, found, line = exported
    python = CHECKOUT / ".venv-lerobot/bin/python"
    if not python.exists():
        pytest.skip("needs lerobot: `make interop` installs it")
    program = [
        "from lerobot.datasets.lerobot_dataset import LeRobotDataset",
        line,
        "pictures = [dataset[len(dataset) - 1][key] for key in dataset.meta.camera_keys]",
        "print(dataset.num_episodes, len(dataset), sum(bool(one.any()) for one in pictures))",
    ]
    printed = subprocess.check_output(
        [python, "-c", "\n".join(program)], env=os.environ | {"HF_HUB_OFFLINE": "1"}, text=True
    )
    query = "SELECT episode_id, num_frames, num_cameras FROM episodes"
    rows = [row for row in lab.sql(query) if row[0] in found]
    assert printed.split() == ["10", str(sum(row[1] for row in rows)), str(rows[0][2])]
