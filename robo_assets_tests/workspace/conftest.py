from robo_assets_tests.dagster_storage import (  # noqa: F401
    empty_dagster_folder,
    quick_dagster_storage,
)
