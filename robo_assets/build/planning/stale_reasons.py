"""Why a partition is stale, in words."""

from collections.abc import Collection, Mapping, Sequence

from robo_assets.core.manifest import Fingerprint
from robo_assets.core.names import some


def differences(old: Fingerprint, new: Fingerprint, waiting: Collection[str] = ()) -> list[str]:
    """Empty exactly when the fingerprints are equal, apart from sources still `waiting`."""
    reasons = []
    if old.code_version != new.code_version:
        reasons.append(f"code version {old.code_version} → {new.code_version}")
    if old.folder != new.folder:
        reasons.append(f"output folder {old.folder} → {new.folder}")
    for name in _changed(old.settings, new.settings):
        reasons.append(f"{name} {old.settings.get(name)!r} → {new.settings.get(name)!r}")
    built = {name: value for name, value in old.inputs.items() if name not in waiting}
    reasons += _compared(built, new.inputs, "new", "changed", "gone")
    reasons += _compared(old.upstream, new.upstream, "new upstream", "upstream changed", "gone")
    excluded = {name: value for name, value in old.excluded.items() if name not in waiting}
    reasons += _compared(excluded, new.excluded, "excluded", "new reason for", "included")
    edits = {name: value for name, value in old.edits.items() if name not in waiting}
    reasons += _compared(edits, new.edits, "edited", "edit changed", "edit undone")
    return reasons + [f"{name} changed" for name in _changed(old.context, new.context)]


def naming(label: str, names: Sequence[str]) -> str:
    return f"{label}: {some(names, 1)}"


def _changed(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def _compared(
    old: Mapping[str, str], new: Mapping[str, str], added: str, changed: str, removed: str
) -> list[str]:
    groups = {
        added: [name for name in new if name not in old],
        changed: [name for name in new if name in old and old[name] != new[name]],
        removed: [name for name in old if name not in new],
    }
    return [naming(label, names) for label, names in groups.items() if names]
