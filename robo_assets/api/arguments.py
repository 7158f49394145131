"""Checks what a Python program passes, as click does for a command."""

import operator
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.api.building import BuildOptions
from robo_assets.core.errors import UsageError
from robo_assets.core.findings import AnyPath
from robo_assets.core.named_paths import named_path, require_path
from robo_assets.core.uris import depth_below_top, is_remote, with_uris
from robo_assets.storage import exists, forget_remote_files
from robo_assets.storage.namesakes import find_namesake


def local_path(name: str, given: object) -> Path:
    require_path(_as_text(name, given))
    return path_or_uri(name, given)


def path_or_uri(name: str, given: object) -> Path:
    return Path(named_path(_as_text(name, given)))


def _as_text(name: str, given: object) -> str:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise UsageError(f"{name}={given!r} is no path. Give a text or a Path.")
    return str(os.fspath(given))


def recording_paths(given: AnyPath | Iterable[AnyPath]) -> list[Path]:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    paths = [path_or_uri("paths", one) for one in several]
    if not paths:
        raise UsageError("`paths` is empty. Name a file or a folder of recordings.")
    forget_remote_files()
    if problem := missing_paths(paths):
        raise UsageError(problem)
    return list(dict.fromkeys(path.resolve() for path in paths))


def missing_paths(paths: Iterable[Path]) -> str:
    """Names each that does not exist, with what may have been meant. Empty if all exist."""
    sentences = []
    for path in paths:
        if is_remote(path) and depth_below_top(str(path)) < 0:
            sentences.append(f"{str(path)!r} is no dataset. Write hf://datasets/user/name.")
        if exists(path):
            continue
        sentences.append(f"Path {str(path)!r} does not exist.")
        if namesake := find_namesake(path):
            meant = namesake.found / path.relative_to(namesake.missing)
            sentences.append(f"Did you mean {str(meant if exists(meant) else namesake.found)!r}?")
    return with_uris(" ".join(sentences))


def given_config(config: AnyPath | Mapping[str, Any] | None) -> Path | dict[str, Any] | None:
    if config is None:
        return None
    if isinstance(config, Mapping):
        return {name: plain(name, table) for name, table in config.items()}
    return local_path("config", config)


def plain(name: str, value: object) -> Any:
    """A setting as TOML would give it. numpy's numbers and arrays, and paths, will do."""

    def convert(inner: object) -> object:
        if hasattr(inner, "tolist"):
            return inner.tolist()
        if isinstance(inner, os.PathLike):
            return os.fspath(inner)
        if isinstance(inner, Mapping):
            return dict(inner)
        raise TypeError

    def with_lists(inner: object) -> object:
        if isinstance(inner, dict):
            return {key: with_lists(item) for key, item in inner.items()}
        return list(map(with_lists, inner)) if isinstance(inner, list | tuple) else inner

    try:
        return with_lists(msgspec.to_builtins(value, enc_hook=convert))
    except TypeError:
        raise UsageError(
            f"{name}={value!r} is no setting. Give texts, numbers, lists or dicts."
        ) from None


def names(name: str, given: AnyPath | Iterable[AnyPath] | None) -> tuple[str, ...]:
    """One name, or several."""
    if given is None:
        return ()
    several = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = [os.fspath(one) for one in several if isinstance(one, str | os.PathLike)]
    if len(texts) < len(several):
        raise UsageError(f"{name}={given!r} is neither a text nor a list of texts.")
    return tuple(texts)


def whole_number(name: str, given: Any, least: int = 0) -> int:
    is_whole = hasattr(given, "__index__") and not isinstance(given, bool)
    if not is_whole or operator.index(given) < least:
        raise UsageError(f"{name} has {given!r}. Give a whole number of {least} or more.")
    return operator.index(given)


def switch(name: str, given: object) -> bool:
    """The text "false" would count as true, and some switches delete files."""
    if not isinstance(value := plain(name, given), int) or value not in (0, 1):
        raise UsageError(f"{name}={given!r} is neither True nor False.")
    return bool(value)


def build_options(
    workers: int | None, scheduler: str | None, partition: tuple[str, ...] = (), **switches: bool
) -> BuildOptions:
    if workers is not None:
        workers = whole_number("workers", workers, least=1)
    checked = {name: switch(name, given) for name, given in switches.items()}
    return BuildOptions(partition=partition, workers=workers, scheduler=scheduler, **checked)
