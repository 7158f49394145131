"""The `robo-assets` program."""

import gc
import os
import sys


def _restart_in_utf8_mode() -> None:
    """Records hold file names as UTF-8, and Python fixes their encoding when it starts."""
    environment = os.environ | {"PYTHONUTF8": "1"}  # for the workers too
    if os.isatty(1):
        environment["PYTHONIOENCODING"] = sys.stdout.encoding
    os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], environment)


def run() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        _restart_in_utf8_mode()
    gc.set_threshold(50_000)  # records hold no cycles, and searching them often is slow
    try:
        from robo_assets.cli import main
        from robo_assets.cli.streams import open_standard_output

        sys.stdout = sys.stdout and open_standard_output()  # None after `>&-`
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
