"""Downloads the suggested model as a first build would, for the tests that use it."""

from robo_assets.core.home import Home
from robo_assets.search.model import find_model
from robo_assets.search.settings import SUGGESTED_MODEL

if __name__ == "__main__":
    find_model(Home.at(), SUGGESTED_MODEL).download()
