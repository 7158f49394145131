import pytest

from robo_assets.loaders.readers import seeker_class


@pytest.fixture(params=["pyav", "torchcodec"])
def seeker(request):
    try:
        return seeker_class(request.param)()
    except ImportError as failure:
        pytest.skip(str(failure))
