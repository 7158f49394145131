load_from:
  - python_module:
      module_name: robo_assets.workspace.code_location
      location_name: robo_assets.definitions  # Dagster keeps each sensor's switch under this name
