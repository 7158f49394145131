load_from:
  - python_module: robo_assets.definitions
