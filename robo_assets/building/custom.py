"""Publishes what a user's own asset returns, by the same commit path as ours."""

from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

from robo_assets.building import drafting
from robo_assets.core.home import Home
from robo_assets.core.manifest import Basis, Manifest, Origin
from robo_assets.core.plan import Output, Result
from robo_assets.store import journal, records, staging
from robo_assets.store.intact import intact_files
from robo_assets.store.locks import lock
from robo_assets.store.publish import publish


def publish_value(
    home: Home,
    asset: str,
    partition_key: str,
    *,
    write: Callable[[Path], None],
    suffix: str,
    parents: Sequence[Manifest],
    run_id: str,
    code_version: str,
) -> Manifest:
    """Writes `out/<asset>/<partition key><suffix>`, whose lineage is that of `parents`."""
    group, folder = f"{asset}-{records.slot(partition_key)}", home.root / "out" / asset
    upstream = {f"{one.asset}/{one.partition_key}": one.data_version for one in parents}
    origins = [
        Origin(origin.episode_id, str(home.absolute(origin.path)))
        for origin in {
            origin: 0 for one in parents for file in one.files for origin in file.origins
        }
    ]
    with lock(home, group):
        journal.require_finished(home, asset, [partition_key])
        previous = records.current(home, asset, partition_key)
        stage = staging.Staging.open(home, group, folder)
        try:
            write(content := stage.new_folder() / "value")
            started = drafting.new_manifest(
                asset,
                partition_key,
                run_id,
                Basis(code_version, home.relative(folder), {}, {}, upstream, {}, {}),
                parents=[one.materialization_id for one in parents],
            )
            result = Result([Output(quote(partition_key, safe=" ") + suffix, content, origins)])
            intact = intact_files(home, previous) if previous else {}
            draft = drafting.draft(home, started, result, {}, previous, intact)
            return publish(home, [draft], stage)[0]
        finally:
            if (asset, records.slot(partition_key)) not in journal.pending(home):
                staging.discard(home, group)
