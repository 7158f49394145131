from robo_assets.cli import run

run()
