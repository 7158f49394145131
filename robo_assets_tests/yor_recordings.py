"""Editing a YOR recording, and reading a dataset as a trainer does."""

import csv
import json
import pickle
from dataclasses import dataclass

import torch

from robo_assets.samples.scene import read_number

ASSET = "yor_patch_dataset"


def edit_table(path, change):
    """`change` edits the list of rows, each a dict, in place."""
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    change(rows)
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def set_column(path, column, values):
    """`values` maps a row's number to its new cell."""

    def change(rows):
        for number, value in dict(values).items():
            rows[number][column] = value

    edit_table(path, change)


@dataclass
class Dataset:
    meta: dict
    lengths: list
    actions: torch.Tensor
    observations: list

    @classmethod
    def at(cls, folder):
        def load(path):
            return torch.load(path, weights_only=True, mmap=True)

        return cls(
            json.loads((folder / "meta.json").read_text()),
            pickle.loads((folder / "seq_lengths.pkl").read_bytes()),
            load(folder / "actions.pth"),
            [load(path) for path in sorted((folder / "obses").iterdir())],
        )

    def shown(self, episode, view):
        """The numbers in the pictures."""
        return [read_number(frame.numpy()) for frame in self.observations[episode][:, view]]
