"""The `robo-assets` program."""

import os
import sys


def run() -> None:
    try:
        from robo_assets.cli import main

        main(prog_name="robo-assets")
    except KeyboardInterrupt:  # before click is there to handle it
        sys.exit(130)
    except SystemExit as end:
        if "dagster" not in sys.modules or not isinstance(end.code, int):
            raise
        # All is closed by now, and unloading Dagster would take half a second.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(end.code)


if __name__ == "__main__":
    run()
