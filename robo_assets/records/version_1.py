"""Manifests of format version 1, upgraded as they are read. Their files are never rewritten."""

from msgspec.structs import replace

from robo_assets.core.manifest import TRAJECTORY_HASH, EpisodeRow, Manifest
from robo_assets.core.old_names import present_name


def upgraded(manifest: Manifest) -> Manifest:
    """Under the present names of assets, and with each episode's trajectory hash in its row."""
    upstream = {}
    for name, data_version in manifest.fingerprint.upstream.items():
        asset, slash, key = name.partition("/")
        upstream[present_name(asset) + slash + key] = data_version
    return replace(
        manifest,
        asset=present_name(manifest.asset),
        fingerprint=replace(manifest.fingerprint, upstream=upstream),
        unsharded_episodes=_with_trajectory_hashes(manifest),
    )


def _with_trajectory_hashes(manifest: Manifest) -> list[EpisodeRow]:
    """A YOR episode's is the hash of its log. Release 1.0.0 took none of a LeRobot episode."""
    logs = {
        record.id: content_hash
        for record in manifest.inputs
        for path, _, content_hash in record.files
        if path.endswith("/robot_data.csv")
    }
    return [
        replace(row, facts={**row.facts, TRAJECTORY_HASH: logs.get(row.episode_id)})
        if row.source in ("yor", "lerobot") and TRAJECTORY_HASH not in row.facts
        else row
        for row in manifest.unsharded_episodes
    ]
