"""A loaded model, which puts pictures and texts into one space. Only this uses transformers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from robo_assets.core.errors import TransientError, UsageError
from robo_assets.readers.base import Picture
from robo_assets.search.model import Model, summary

Vectors = NDArray[np.float32]  # (N, D), each of length 1

_EXTRA = ("transformers", "sentencepiece")
_loading = Lock()


class Encoder:
    """Several threads may share it."""

    def __init__(self, model: Model, folder: Path) -> None:
        import torch

        self._model, self._turn = model, Lock()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        network, self._processor = _read(model, folder)
        self._network = network.to(self._device)

    def pictures(self, pictures: Sequence[Picture]) -> Vectors:
        # The processor would have to guess which axis of an array holds the colours.
        images = [Image.fromarray(picture) for picture in pictures]
        with self._turn:
            inputs = self._processor(images=images, return_tensors="pt")
            return self._vectors(self._network.get_image_features, inputs)

    def text(self, text: str) -> Vectors:
        """One vector. A text that the model would read only in part is refused."""
        tokenizer = self._processor.tokenizer
        most = self._network.config.text_config.max_position_embeddings
        with self._turn:
            tokens = tokenizer(text, verbose=False)["input_ids"]
            if len(tokens) > most:
                raise UsageError(
                    f"The text has {len(tokens)} tokens, and {self._model.name} reads at most "
                    f"{most}. Shorten it."
                )
            if set(tokens) <= set(tokenizer.all_special_ids):
                raise UsageError(f"{self._model.name} reads no word in {text!r}. Give some words.")
            # SigLIP was trained on texts that are padded to the full length, and needs them so.
            inputs = tokenizer([text], padding="max_length", max_length=most, return_tensors="pt")
            return self._vectors(self._network.get_text_features, inputs)

    def _vectors(self, features: Any, inputs: Any) -> Vectors:
        import torch

        with torch.inference_mode():
            pooled = features(**inputs.to(self._device)).pooler_output
            vectors: Vectors = torch.nn.functional.normalize(pooled, dim=-1).cpu().numpy()
        if not np.isfinite(vectors).all():
            raise self._model.unusable("It gives NaN or infinity.")
        return vectors


def encoder_of(model: Model) -> Encoder:
    """A process keeps the last one loaded, for its next unit or its next search."""
    with _loading:
        return _load(model)


@lru_cache(maxsize=1)
def _load(model: Model) -> Encoder:
    if missing := [package for package in (*_EXTRA, "torch") if not find_spec(package)]:
        cause = f"Search needs {' and '.join(missing)}, which this Python lacks."
        remedy = "Run `pip install 'robo-assets[search]'`."
        raise TransientError("search_not_installed", model.path, cause, remedy)
    if not model.is_on_hub:
        return Encoder(model, model.path)
    if folder := model.local_folder():
        with suppress(TransientError):  # the cache may hold only some of its files
            return Encoder(model, folder)
    return Encoder(model, model.download())


def _read(model: Model, folder: Path) -> tuple[Any, Any]:
    """The network and its processor. transformers makes up what is missing, so that is checked."""
    from transformers import AutoModel, AutoProcessor

    safely = {"local_files_only": True, "trust_remote_code": False}
    try:
        with _quietly():
            network, loaded = AutoModel.from_pretrained(
                folder, use_safetensors=True, dtype="float32", output_loading_info=True, **safely
            )
            if not all(hasattr(network, f"get_{kind}_features") for kind in ("image", "text")):
                raise ValueError(f"A {type(network).__name__} does not embed pictures and texts")
            processor = AutoProcessor.from_pretrained(folder, **safely)
            known, expected = len(processor.tokenizer), network.config.text_config.vocab_size
    except Exception as failure:  # each kind of file has a library, and each of those its errors
        raise model.unusable(summary(failure)) from None
    if missing := sorted(loaded["missing_keys"]):
        raise model.unusable(f"Its files lack weights such as {missing[0]}.")
    if known < expected // 2:  # a vocabulary may be padded, but not by so much
        raise model.unusable(f"Its tokenizer knows only {known:,} of {expected:,} tokens.")
    return network, processor


@contextmanager
def _quietly() -> Iterator[None]:
    """Each worker would draw a progress bar. A user's program gets its own settings back."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
