"""What the UI shows of a materialization."""

import base64
from collections import Counter
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import dagster as dg

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import human_bytes

ID_KEY = "materialization_id"


def metadata(inventory: Inventory, manifest: Manifest, *, picture: bool = True) -> dict[str, Any]:
    size = sum(output.file.bytes for output in manifest.files)
    entries: dict[str, Any] = {
        "path": dg.MetadataValue.path(manifest.fingerprint.folder),  # a long one widens the page
        "files": len(manifest.files),
        "bytes": size,
        "size": human_bytes(size),
    }
    if manifest.num_episodes:
        statuses = Counter(manifest.left_out.values())
        statuses["ok"] = manifest.num_episodes - statuses.total()
        for status in ("ok", "quarantined", "excluded"):
            entries[f"episodes {status}"] = statuses[status]
    entries |= {name: _metadata_value(value) for name, value in manifest.summary.items()}
    # An export's own records lie inside it, and must show no episode that it leaves out.
    if picture and not inventory.home.embedded and (sheet := _picture(inventory, manifest)):
        entries["picture"] = sheet
    if not inventory.home.embedded:
        address = f"http://127.0.0.1:{inventory.config.general.review_port}{_review_view(manifest)}"
        entries["review"] = dg.MetadataValue.url(address)
    if manifest.overrides:
        entries["from the Launchpad"] = dg.MetadataValue.json(manifest.overrides)
    return entries | {
        "settings": dg.MetadataValue.json(manifest.fingerprint.settings),
        ID_KEY: manifest.materialization_id,
    }


def _review_view(manifest: Manifest) -> str:
    if manifest.set_entries:
        return "/set?" + urlencode({"asset": manifest.asset, "name": manifest.partition_key})
    return "/?" + urlencode({"output": f"{manifest.asset}/{manifest.partition_key}"})


def _metadata_value(value: Any) -> Any:
    """Counts by name become a table, where names stay text."""
    if value and isinstance(value, Mapping) and all(type(count) is int for count in value.values()):
        total = sum(value.values()) or 1
        rows = [
            dg.TableRecord({"name": name, "count": count, "share": f"{count / total:.1%}"})
            for name, count in value.items()
        ]
        columns = [dg.TableColumn("name"), dg.TableColumn("count", "int"), dg.TableColumn("share")]
        return dg.MetadataValue.table(rows, dg.TableSchema(columns))
    return dg.MetadataValue.json(value) if isinstance(value, list | dict) else value


def _picture(inventory: Inventory, manifest: Manifest) -> dg.MetadataValue[Any] | None:
    partition = Partition(manifest.asset, manifest.partition_key)
    scope = inventory.scope(partition.asset, partition.variant)
    try:
        frames = partition.recipe.pictures(scope, manifest) if scope and manifest.files else ()
    except (RoboAssetsError, OSError) as cause:  # a later build may have replaced the files
        return dg.MetadataValue.text(f"none: {cause}")
    if not frames:
        return None
    from robo_assets.formats.contact_sheet import contact_sheet

    encoded = base64.b64encode(contact_sheet(frames)).decode()
    return dg.MetadataValue.md(f"![frames](data:image/jpeg;base64,{encoded})")
