"""robo_assets.toml, and the variants that `convert` adds to it."""
