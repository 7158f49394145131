"""What Python programs call, and the commands print. `robo_assets` gives the public names."""
