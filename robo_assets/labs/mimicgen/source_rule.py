"""Which source demos a run drew from, by its mg_config.json and its log.txt."""

import re
from collections.abc import Mapping

import msgspec

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.formats.json_files import read_json
from robo_assets.labs.mimicgen.records import SourceRule
from robo_assets.storage import open_file
from robo_assets.storage.files import reading

CONFIG_FILE = "mg_config.json"
LOG_FILE = "log.txt"

_DROPPED = re.compile(rb"Excluding ep (demo_[0-9]+)")
_LOG_BYTES = 16 << 20  # it names them before the first trial, and then grows without bound


class _Experiment(msgspec.Struct):
    source: SourceRule


class _Config(msgspec.Struct):
    experiment: _Experiment


def read_source_rule(files: Mapping[str, str], default_filter_key: str) -> SourceRule:
    """`files` holds the paths of those of the two that the run has, by name."""
    rule = SourceRule(default_filter_key or None)
    if config := files.get(CONFIG_FILE):
        try:
            rule = msgspec.convert(read_json(config), _Config, strict=False).experiment.source
        except msgspec.ValidationError as cause:
            raise BadInput(
                "mg_config_invalid",
                config,
                f"It does not say which source demos the run used: {cause}.",
                f"Restore MimicGen's file, or delete it and set `filter_key` {under('mimicgen')}.",
            ) from None
    dropped: set[bytes] = set()
    if log := files.get(LOG_FILE):
        with reading(log), open_file(log) as file:
            dropped.update(_DROPPED.findall(file.read(_LOG_BYTES)))
    return msgspec.structs.replace(rule, dropped=sorted(name.decode() for name in dropped))
