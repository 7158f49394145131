"""Every kind of recording, with the assets that are built from it. A new one is added here."""

from robo_assets.core.recipe import Pipeline
from robo_assets.exports.base import Export
from robo_assets.exports.frame_cache.recipe import FrameCache
from robo_assets.exports.lerobot.recipe import LeRobotV3, LeRobotV21
from robo_assets.exports.rlds.recipe import RldsExport
from robo_assets.exports.zarr.recipe import ZarrExport
from robo_assets.labs.clips.recipe import ClipCache
from robo_assets.labs.clips.settings import ClipSettings
from robo_assets.labs.mimicgen.episode_times import EpisodeTimes
from robo_assets.labs.mimicgen.outputs.gen_shards import GenShards
from robo_assets.labs.mimicgen.outputs.previews import Previews
from robo_assets.labs.mimicgen.outputs.selection import RenderPlan, Selection
from robo_assets.labs.mimicgen.settings import MimicGenSettings
from robo_assets.labs.so100.frame_cache import So100FrameCache
from robo_assets.labs.so100.recipe import So100Index
from robo_assets.labs.so100.settings import INDEX_KEYS, So100Settings
from robo_assets.labs.strips.recipe import FrameShards
from robo_assets.labs.strips.settings import StripSettings
from robo_assets.labs.yor.patch_dataset.recipe import YorPatchDataset
from robo_assets.labs.yor.recipe import YorEpisodes
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.search.recipe import Embeddings
from robo_assets.search.settings import SearchSettings
from robo_assets.sets.recipe import TrainingSet
from robo_assets.sets.settings import SetsSettings
from robo_assets.sources.bags.recipe import BagEpisodes
from robo_assets.sources.bags.settings import BagSettings
from robo_assets.sources.hdf5.recipe import Hdf5Episodes
from robo_assets.sources.hdf5.settings import Hdf5Settings
from robo_assets.sources.lerobot.recipe import LeRobotEpisodes
from robo_assets.sources.rlds.recipe import RldsEpisodes
from robo_assets.sources.rlds.settings import RldsSettings
from robo_assets.sources.zarr.recipe import ZarrEpisodes
from robo_assets.sources.zarr.settings import ZarrSettings

MIMICGEN = Pipeline(
    name="mimicgen",
    source="mimicgen",
    description="MimicGen runs: `<worker>/<worker>/demo.hdf5`, `source.hdf5`, `episode_times.tsv`.",
    settings=MimicGenSettings,
    recipes=(EpisodeTimes(), Selection(), RenderPlan(), GenShards(), Previews()),
)
CLIPS = Pipeline(
    name="clips",
    source="keygrip",
    description="`<task>/<episode>/00000.png`, `00001.png`, …: one PNG file for each frame.",
    settings=ClipSettings,
    recipes=(ClipCache(),),
)
YOR = Pipeline(
    name="yor",
    source="yor",
    description="YOR recordings: `<task>/ep_*/` with robot_data.csv, three videos, two indexes.",
    settings=YorSettings,
    recipes=(YorPatchDataset(), YorEpisodes()),
)
STRIPS = Pipeline(
    name="strips",
    source="strips",
    description="`[<split>/]<task>-<i>.png`: frames of 224 px side by side; labels in `<task>.pt`.",
    settings=StripSettings,
    recipes=(FrameShards(),),
)
LEROBOT = Pipeline(
    name="lerobot",
    source="lerobot",
    description="LeRobot datasets (v2.0, v2.1 or v3.0) at any depth: `**/meta/info.json`.",
    settings=So100Settings,
    recipes=(LeRobotEpisodes(), So100Index(), So100FrameCache(So100Index())),
    further_tables={"so100": INDEX_KEYS},
)
HDF5 = Pipeline(
    name="hdf5",
    source="hdf5",
    description="HDF5 files, such as ALOHA's, at any depth: `**/*.hdf5`, `**/*.h5`.",
    settings=Hdf5Settings,
    recipes=(Hdf5Episodes(),),
)
BAGS = Pipeline(
    name="bags",
    source="bags",
    description="ROS bags and MCAP files at any depth: `**/*.mcap`, `**/*.db3`, `**/*.bag`.",
    settings=BagSettings,
    recipes=(BagEpisodes(),),
)
RLDS = Pipeline(
    name="rlds",
    source="rlds",
    description="RLDS datasets, such as Open X's, at any depth: `**/dataset_info.json`.",
    settings=RldsSettings,
    recipes=(RldsEpisodes(),),
)
ZARR = Pipeline(
    name="zarr",
    source="zarr",
    description="Diffusion Policy's and UMI's stores at any depth: `**/*.zarr`, `**/*.zarr.zip`.",
    settings=ZarrSettings,
    recipes=(ZarrEpisodes(),),
)

PIPELINES = [MIMICGEN, CLIPS, YOR, STRIPS, LEROBOT, HDF5, BAGS, RLDS, ZARR]

SETS = Pipeline(
    name="sets",
    source="",
    description="Sets over the episodes of every source, their exports and their frame caches.",
    settings=SetsSettings,
    recipes=[
        TrainingSet(PIPELINES, selection=Selection.asset),
        LeRobotV3(),
        LeRobotV21(),
        RldsExport(),
        ZarrExport(),
        FrameCache(),
    ],
)
SEARCH = Pipeline(
    name="search",
    source="",
    description="Vectors of the episodes' pictures, by which they can be searched.",
    settings=SearchSettings,
    recipes=[Embeddings(PIPELINES)],
)
PIPELINES += [SETS, SEARCH]  # last, as they stand on the others


def registered_exports() -> dict[str, Export]:
    """The formats that `export` may name, in a set's table and as a command."""
    return {recipe.asset: recipe for recipe in SETS.recipes if isinstance(recipe, Export)}
