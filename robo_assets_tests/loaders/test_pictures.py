import av
import numpy as np
import pytest
import torch

from robo_assets.loaders.pictures import PictureMaker
from robo_assets.samples.scene import draw, read_number


def frame(number=0, height=48, width=64, pixel_format="yuv420p"):
    rgb = draw(number, height, width, noise=0.02)
    return av.VideoFrame.from_ndarray(rgb, format="rgb24").reformat(format=pixel_format)


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj420p", "yuv444p", "yuv420p10le", "gray"])
@pytest.mark.parametrize("size", [(48, 64), (50, 70), (49, 64)])
def test_pixels_are_those_of_pyavs_rgb(pixel_format, size):
    source = frame(0, *size, pixel_format)
    rgb = torch.from_numpy(source.to_ndarray(format="rgb24").copy()).permute(2, 0, 1)
    assert torch.equal(PictureMaker(size, uint8=True).tensor([source])[0], rgb)
    assert torch.equal(PictureMaker(None, uint8=False).tensor([source])[0], rgb.float() / 255)


@pytest.mark.parametrize(
    ("size", "inner"),
    [((96, 96), np.s_[12:84, :]), ((72, 200), np.s_[:, 52:148]), ((240, 320), np.s_[:, :])],
)
def test_other_shapes_get_black_bars_and_no_distortion(size, inner):
    maker = PictureMaker(size, uint8=True)
    maker.tensor([frame(1, *size)])  # leaves a used buffer behind
    rgb = maker.tensor([frame(7, 120, 160)])[0].permute(1, 2, 0).numpy().copy()
    assert read_number(rgb[inner]) == 7
    assert rgb[inner].max(axis=2).all()
    rgb[inner] = 0
    assert not rgb.any()


@pytest.mark.parametrize("hold", [lambda t: t, lambda t: t[0, 1:], lambda t: t.numpy()[0]])
def test_memory_is_used_again_only_when_nothing_refers_to_it(hold):
    maker = PictureMaker(None, uint8=True)
    picture = maker.tensor([frame(1)])
    address, held = picture.data_ptr(), hold(picture)
    before = np.array(held.tolist())
    del picture
    other = maker.tensor([frame(200)])
    assert np.array_equal(held.tolist(), before)
    del held
    assert maker.tensor([frame(3)]).data_ptr() == address != other.data_ptr()
