"""With SigLIP itself, from the Hub's cache. The first tests share one loading of it."""

import json
import sys
from pathlib import Path

import h5py
import huggingface_hub.constants
import numpy as np
import pytest

from robo_assets.api.searching import Search
from robo_assets.core.errors import UsageError
from robo_assets.samples.hdf5 import write_aloha
from robo_assets.search.settings import SUGGESTED_MODEL

COLOURS = {"red": (220, 20, 20), "blue": (20, 20, 220), "pink": (230, 70, 90)}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def cached():
    """The model's folder in the cache."""
    weights = huggingface_hub.try_to_load_from_cache(SUGGESTED_MODEL, "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip(f"needs {SUGGESTED_MODEL}: `make search-model` downloads it")
    pytest.importorskip("transformers", reason="needs the extra `search`")
    return Path(weights).parent


def record_disc(lab, colour):
    path = write_aloha(
        lab.raw / f"hdf5/{colour}.hdf5", steps=4, size=(96, 96), cameras=["cam_high"]
    )
    rows, columns = np.ogrid[-48:48, -48:48]
    picture = np.full((96, 96, 3), 255, np.uint8)
    picture[rows**2 + columns**2 < 30**2] = COLOURS[colour]
    with h5py.File(path, "r+") as file:
        file["observations/images/cam_high"][:] = picture


def build_with(lab, model):
    lab.configure(f'[search]\nmodel = "{model}"\nframes = 1')
    return lab.build("embeddings")


def failure_with(lab, model):
    record_disc(lab, "red")
    built = build_with(lab, model)
    assert built.outcomes["embeddings/all_episodes"] == "failed"
    return next(one for one in built.findings if one.severity == "error")


def test_it_finds_a_picture_by_its_text_and_by_its_like(lab, cached):
    for colour in COLOURS:
        record_disc(lab, colour)
    build_with(lab, SUGGESTED_MODEL)
    assert lab.manifest("embeddings", "all_episodes").memory["model_version"] == cached.name
    search = Search(lab.home)
    for colour in ("red", "blue"):
        assert search.by_text(f"a {colour} circle").hits[0].episode_id == f"hdf5/{colour}.hdf5"
    found = [hit.episode_id for hit in search.like("hdf5/red.hdf5").hits]
    assert found == ["hdf5/red.hdf5", "hdf5/pink.hdf5", "hdf5/blue.hdf5"]
    with pytest.raises(UsageError, match="reads at most 64"):
        search.by_text("red " * 70)
    with pytest.raises(UsageError, match="reads no word"):
        search.by_text("?!")


@pytest.fixture
def tiny(lab, cached):
    """A folder with SigLIP's tokenizer, and a tiny network of its kind with random weights."""
    from transformers import SiglipConfig, SiglipModel

    folder = lab.root / "tiny"
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    sizes["num_hidden_layers"] = 1
    SiglipModel(SiglipConfig(text_config=sizes, vision_config=sizes)).save_pretrained(folder)
    for name in ("preprocessor_config.json", "tokenizer_config.json", "spiece.model"):
        (folder / name).symlink_to(cached / name)
    return folder


def test_a_folder_is_the_same_model_wherever_it_lies(lab, tiny):
    record_disc(lab, "red")
    build_with(lab, "tiny")
    tiny.rename(lab.root / "moved")
    assert build_with(lab, "moved").units_run == 0
    assert len(Search(lab.home).by_text("a circle").hits) == 1


def only_pickles(folder):
    import torch
    from safetensors.torch import load_file

    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def a_layer_short(folder):
    config = json.loads((folder / "config.json").read_text())
    config["vision_config"]["num_hidden_layers"] = 2
    (folder / "config.json").write_text(json.dumps(config))


def own_code(folder):
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (folder / "own.py").write_text("raise SystemExit('It ran.')")


def only_pictures(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config["vision_config"]))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (only_pickles, "model.safetensors"),
        (a_layer_short, "Its files lack weights"),
        (own_code, "custom code"),
        (only_pictures, "does not embed pictures and texts"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "header"),
        (lambda folder: (folder / "spiece.model").unlink(), "cannot be used"),
    ],
)
def test_a_model_that_is_unsafe_or_incomplete_fails_the_build(lab, tiny, spoil, cause):
    spoil(tiny)
    finding = failure_with(lab, "tiny")
    assert (finding.rule, finding.path) == ("model_unusable", "tiny") and cause in finding.cause


@pytest.mark.parametrize(
    ("name", "path"), [("nobody/nothing", "robo_assets.toml"), ("./models/gone", "models/gone")]
)
def test_a_model_that_is_not_there_is_named(lab, name, path):
    finding = failure_with(lab, name)
    assert (finding.rule, finding.path) == ("model_unreachable", path)


def test_without_the_extra_the_message_says_how_to_install_it(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    (lab.root / "model").mkdir()
    (lab.root / "model/config.json").write_text("{}")
    assert "pip install 'robo-assets[search]'" in failure_with(lab, "model").remedy
