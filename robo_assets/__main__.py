from robo_assets.cli import main

main(prog_name="robo-assets")
