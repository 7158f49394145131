import msgspec
import pytest
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.errors import RoboAssetsError
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Conversion, Locator, Regular, Stream
from robo_assets.episode.version_1 import hashed_form
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.hdf5 import Hdf5Pictures
from robo_assets_tests.streams import hdf5_camera, hdf5_signal

CAMERA, SIGNAL = hdf5_camera("eye", "a.h5"), hdf5_signal("action", "a.h5", "targets")
OF_CAMERAS = {
    "name": "wrist",
    "data": Locator.of("a.h5", Hdf5Pictures("eye", bgr=True)),
    "kind": "vector",
    "shape": (4, 4, 3),
    "clock": Regular(0, 0.1),
    "first": 1,
    "positions": [2],
    "count": 3,
    "own_frames": (0, 1),
    "depth": DepthFormat(unit="mm"),
    "content_hash": "ab",
}
OF_SIGNALS = {
    "dtype": "float64",
    "shape": (4,),
    "names": ["pan"],
    "first": 1,
    "positions": [2],
    "control": "delta",
    "parts": {"arm": (0, 1)},
    "absolute_parts": ["arm"],
    "texts": {"0": "reach"},
    "wording": "Reach.",
    "conversion": Conversion(order=(1, 0)),
    "relative_to": ((0, 0),),
}
FOLLOW_FROM_THE_FILE = {
    "video_format",
    "is_rendered",
    "recorded_as",
    "text_list",
    "cameras",
    "side",
}


def test_every_field_that_decides_a_sample_changes_the_streams_hash():
    assert {*OF_CAMERAS, *OF_SIGNALS, *FOLLOW_FROM_THE_FILE} == set(Stream.__struct_fields__)
    for stream, changes in ((CAMERA, OF_CAMERAS), (SIGNAL, OF_SIGNALS)):
        streams = [stream, *(replace(stream, **{name: changes[name]}) for name in changes)]
        assert len({digest(hashed_form(one)) for one in streams}) == len(streams)


def test_an_option_that_its_reader_does_not_know_is_refused():
    camera = replace(CAMERA, data=Locator("a.h5", "hdf5", {"dataset": "eye", "mirrored": True}))
    with pytest.raises(msgspec.ValidationError, match="mirrored"):
        EpisodeReader().picture(camera, 0)


def test_a_reader_of_a_later_release_is_named():
    episode = Episode(streams=[Stream(name="action", data=Locator("a.tape", "tape"))])
    with pytest.raises(RoboAssetsError, match=r"the reader 'tape'.* Upgrade robo-assets"):
        EpisodeReader().signals(episode)
