"""`robo-assets gc`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robo_assets.cli.options import home_option

if TYPE_CHECKING:
    from robo_assets.build.planning.garbage import Garbage
    from robo_assets.config.loading import Config


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what it would free.")
@home_option
def gc(dry_run: bool, home: Path | None) -> None:
    """Free the space that nothing needs.

    That is what interrupted builds and snapshots left, work that no build can reuse, and the old
    runs of sensors, or all runs beyond `keep_runs`. Outputs, their lineage and snapshots stay: see
    `build --prune` and `snapshot delete`.
    """
    from robo_assets.cli.rows import print_rows
    from robo_assets.config.loading import load_config
    from robo_assets.core.home import Home
    from robo_assets.core.names import human_bytes
    from robo_assets.records.disk_space import Inode, freed_bytes, inodes

    by_kind: dict[str, Counter[Inode]] = defaultdict(Counter)
    for garbage in _all_garbage(load_config(Home.find(home))):
        files = inodes(garbage.files)
        if not dry_run:
            garbage.remove()
            if inodes(garbage.files):  # not ours to remove, or open on NFS
                click.echo(f"warning: Not all of the {garbage.kind} could be removed.", err=True)
                continue
        by_kind[garbage.kind] += files
    rows = [
        (kind, files.total(), human_bytes(freed_bytes(files)))
        for kind, files in by_kind.items()
        if files
    ]
    if rows:
        print_rows(("what", "files", "frees"), rows, "table")
    freed = human_bytes(freed_bytes(sum(by_kind.values(), Counter[Inode]())))
    click.echo(f"{'Would free' if dry_run else 'Freed'} {freed}." if rows else "Nothing to free.")


def _all_garbage(config: "Config") -> Iterator["Garbage"]:
    from robo_assets.build.planning.garbage import garbage

    yield from garbage(config.home)
    if config.dagster_folder.is_dir():
        from robo_assets.defs.instance import open_instance
        from robo_assets.defs.retention import old_runs

        with open_instance(config) as instance:
            yield from old_runs(instance, config)
