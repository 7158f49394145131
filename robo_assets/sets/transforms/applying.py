"""Puts a set's transforms on its episodes' streams, in the order in which they apply."""

from collections.abc import Sequence
from pathlib import Path

from robo_assets.sets.candidate import Candidate
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.settings import SetSettings
from robo_assets.sets.transforms.cameras import crop_and_rotate
from robo_assets.sets.transforms.choosing_joints import choose_joints
from robo_assets.sets.transforms.padding import plan_padding
from robo_assets.sets.transforms.padding_read_back import take_padding_off
from robo_assets.sets.transforms.relative import make_relative


def apply_transforms(
    candidates: Sequence[Candidate], settings: SetSettings, folder: Path, remedies: Remedies
) -> None:
    """After `convert`. Raises BadInput if one does not fit an episode."""
    if not candidates:
        return
    crop_and_rotate(candidates, settings.crop, settings.rotate, folder)
    width = take_padding_off(candidates)
    if settings.joints:
        choose_joints(candidates, settings.joints, folder)
        width = None
    plan_padding(candidates, settings.pad_to or width, folder, remedies)
    make_relative(candidates, settings.relative_actions, folder, remedies)
