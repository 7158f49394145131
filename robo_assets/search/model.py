"""Which model the config names, and where its files are. Nothing here loads it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from robo_assets.core.digest import digest
from robo_assets.core.errors import TransientError
from robo_assets.core.home import Home
from robo_assets.core.inputs import RawFile
from robo_assets.records.hashing import Hasher
from robo_assets.search.settings import ASSET, PARTITION, SUGGESTED_MODEL
from robo_assets.storage.listing import unreadable

# The weights, the configs and the tokenizer. Pickles and Python files can run code, and stay out.
MODEL_FILES = ("*.safetensors", "*.json", "*.model", "*.txt")
_CONFIG = "config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Model:
    """One state of a model's files. It is small, so each unit's job holds it."""

    name: str  # as the config gives it
    version: str  # its commit on the Hub, or the hash of its folder's files
    path: Path  # its folder, or the config that names it on the Hub
    files: tuple[RawFile, ...] = ()  # of a folder

    @property
    def is_on_hub(self) -> bool:
        return not self.files

    def local_folder(self) -> Path | None:
        """A folder in the Hub's cache may be absent, or hold only some of the files."""
        return _cached_folder(self.name, self.version) if self.is_on_hub else self.path

    def download(self) -> Path:
        from huggingface_hub import snapshot_download

        def request() -> str:
            return snapshot_download(
                self.name,
                revision=self.version,
                allow_patterns=list(MODEL_FILES),
                ignore_patterns="*/*",
            )

        return _from_hub(self.name, self.path, request)

    def unusable(self, problem: str) -> TransientError:
        """It is transient, so that no episode is blamed for it."""
        cause = f"The model {self.name} cannot be used. {problem}"
        remedy = f"Under [search], name a complete model in safetensors, such as {SUGGESTED_MODEL}."
        return TransientError("model_unusable", self.path, cause, remedy)


def find_model(home: Home, name: str) -> Model:
    """A Hub model stays at the commit that the cache has, so only the first look asks the Hub."""
    folder = home.configured(name)
    if folder.exists() or not _HUB_NAME.fullmatch(name):
        return _in_folder(home, name, folder)
    from huggingface_hub import hf_hub_download

    snapshot = _cached_folder(name)
    if snapshot is None:
        snapshot = _from_hub(name, home.config_file, lambda: hf_hub_download(name, _CONFIG)).parent
    return Model(name, snapshot.name, home.config_file)


def _in_folder(home: Home, name: str, folder: Path) -> Model:
    if not (folder / _CONFIG).is_file():
        cause = f"It is no folder with a {_CONFIG}, so it holds no model."
        remedy = f"Under [search], name a model's folder, or a Hub model such as {SUGGESTED_MODEL}."
        raise TransientError("model_unreachable", folder, cause, remedy)
    paths = [
        str(path)
        for path in sorted(folder.iterdir())
        if any(fnmatch(path.name, pattern) for pattern in MODEL_FILES)
    ]
    hashed = Hasher(home, ASSET, PARTITION, "raw").files(paths)
    files = []
    for path in paths:
        file = hashed[path]
        if isinstance(file, OSError):
            raise TransientError.of(unreadable(path, file))
        files.append(file)
    version = digest([(Path(file.path).name, file.hash) for file in files])
    return Model(name, version, folder, tuple(files))


def _cached_folder(name: str, commit: str | None = None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, _CONFIG, revision=commit)
    except ValueError:  # the Hub allows no such name, which the download then says
        return None
    return Path(config).parent if isinstance(config, str) else None


def _from_hub(name: str, config_file: Path, request: Callable[[], str]) -> Path:
    try:
        return Path(request())
    except Exception as failure:  # its kinds differ between the library's releases
        cause = f"The model {name} is no folder, and the Hub did not give it: {summary(failure)}"
        remedy = "Check `model` under [search], the network, HF_HUB_OFFLINE and HF_TOKEN."
        raise TransientError("model_unreachable", config_file, cause, remedy) from None


def summary(failure: Exception) -> str:
    """The first line of a library's message, as a sentence."""
    lines = str(failure).strip().splitlines() or [type(failure).__name__]
    return f"{lines[0].rstrip('.: ')}."
