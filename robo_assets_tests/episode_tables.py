"""Reading an episode table as a set does."""

from contextlib import closing

from robo_assets.build.planning.inventory import Inventory
from robo_assets.catalog.assets import RECIPES
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.records import manifests
from robo_assets.samples.scene import read_number


def table_episodes(lab, asset, *, replay=False):
    """{id: Episode}, of all its partitions."""
    scope, episodes = Inventory.of(lab.home).scope(asset, ""), {}
    for manifest in manifests.all_current(lab.home, asset):
        episodes |= RECIPES[asset].episodes(scope, manifest, manifest.episodes, replay=replay)
    return episodes


def signals(episode):
    return EpisodeReader().signals(episode)


def film(track):
    with closing(EpisodeReader()) as reader:
        positions = reader.positions(track)
        pictures = dict(reader.pictures(track, positions, []))
    return [pictures[position] for position in positions]


def numbers(track):
    return [read_number(picture) for picture in film(track)]
