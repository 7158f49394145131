"""DuckDB tables rebuilt from the manifests, and the questions that they answer.

Importing this package loads no DuckDB: a build with nothing to do never pays for it.
"""

from robo_assets.catalog.refresh import open_catalog

__all__ = ["open_catalog"]
