"""Each pipeline's table in robo_assets.toml."""
