"""Stages what a user's own asset returns, for the same commit as our outputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from robo_assets.build.execution import drafts
from robo_assets.build.execution.partition_build import staging_turn
from robo_assets.core.home import Home
from robo_assets.core.manifest import Fingerprint, Manifest, Origin
from robo_assets.core.plan import Output, Result
from robo_assets.records import manifests
from robo_assets.records.integrity import intact_files
from robo_assets.records.locks import lock
from robo_assets.records.publish import StagedOutputs
from robo_assets.records.staging import Staging


def value_fingerprint(asset: str, code_version: str, parents: Sequence[Manifest]) -> Fingerprint:
    upstream = {f"{parent.asset}/{parent.partition_key}": parent.data_version for parent in parents}
    return Fingerprint(code_version, f"out/{asset}", {}, {}, upstream, {}, {})


@contextmanager
def staged_value(
    home: Home,
    asset: str,
    partition_key: str,
    *,
    write: Callable[[Path], None] | None,
    suffix: str,
    parents: Sequence[Manifest] = (),
    code_version: str = "",
    plain_key: bool = True,
) -> Iterator[StagedOutputs]:
    """Stages `out/<asset>/<partition key><suffix>`, or without `write` its removal."""
    group = f"{asset}-{manifests.slot(partition_key)}"
    fingerprint = value_fingerprint(asset, code_version, parents)
    files = (file for parent in parents for file in parent.files)
    origins = [
        Origin(origin.episode_id, str(home.absolute(origin.path)))
        for origin in dict.fromkeys(origin for file in files for origin in file.origins)
    ]
    with lock(home, group), staging_turn(home, asset, [partition_key], group):
        staging, outputs = Staging.open(home, group, home.absolute(fingerprint.folder)), []
        if write:
            write(content := staging.new_folder() / "value")
            outputs.append(Output(quote(partition_key, safe=" ") + suffix, content, origins))
        ids = [parent.materialization_id for parent in parents]
        started = drafts.new_manifest(
            asset, partition_key, fingerprint, parents=ids, plain_key=plain_key
        )
        previous = manifests.current(home, asset, partition_key)
        intact = intact_files(home, previous) if previous else {}
        draft = drafts.draft(home, started, Result(outputs), {}, previous, intact)
        yield StagedOutputs(home, [draft], staging)
