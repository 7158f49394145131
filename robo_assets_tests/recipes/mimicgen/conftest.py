import pytest

from robo_assets_tests.recipes.mimicgen.campaign import Campaign


@pytest.fixture
def campaign(lab):
    return Campaign(lab)
