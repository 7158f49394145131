import numpy as np
import pytest

from robo_assets.labs.yor.patch_dataset import convert
from robo_assets_tests.videos import numbered_video, set_orientation
from robo_assets_tests.yor_recordings import ASSET


def in_ten_bits(episode):
    numbered_video(episode / "odin.mp4", range(13), 60, 80, pixel_format="yuv420p10le")


def mirror(episode):
    set_orientation(episode / "odin.mp4", mirrored=True)


def untouched(episode):
    pass


@pytest.mark.parametrize(
    ("old", "new", "mixed"),
    [
        (in_ten_bits, in_ten_bits, True),
        (untouched, in_ten_bits, False),
        (untouched, untouched, False),
    ],
)
def test_pixels_of_two_libraries_do_not_mix_unremarked(lab, add, old, new, mixed):
    old(add("ep_1"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convert, "LIBRARY", "PyAV 1")
        assert not lab.build(ASSET).found("decoders_mixed")
    new(add("ep_2", seed=1))
    built = lab.build(ASSET)
    assert built.units_run == 1
    assert bool(built.found("decoders_mixed")) == mixed
    assert not lab.build(ASSET, force=True).found("decoders_mixed")


def test_mirrored_video_is_stored_as_a_player_shows_it(lab, add, dataset):
    add("ep_1")
    mirror(add("ep_2"))
    lab.build(ASSET)
    plain, mirrored = (episode[:, 0].numpy().astype(int) for episode in dataset().observations)
    np.testing.assert_allclose(mirrored, plain[:, :, ::-1], atol=1)
