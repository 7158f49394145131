"""Runs the commands of docs/tutorial.md, for the tests and for those in lerobot's environment."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tutorial.md"
# `review` serves until it is stopped, so it is stopped once it has answered.
_REVIEW = """
robo-assets() {
    [ "$1" = review ] || { command robo-assets "$@"; return; }
    "$(type -P robo-assets)" review --port $PORT & server=$!
    python -c "$WAIT_FOR_PAGE" && answered=0 || answered=1
    kill $server
    return $answered
}
"""
_WAIT_FOR_PAGE = """
import os, time, urllib.request
for attempt in range(300):
    try:
        urllib.request.urlopen(f"http://127.0.0.1:{os.environ['PORT']}/")
        break
    except OSError:
        time.sleep(0.2)
else:
    raise SystemExit("The review page did not answer.")
"""


def follow(folder, *, training_flags=None):
    """All blocks but those that install. It trains only if it is given flags to add."""
    blocks = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S)
    blocks = [block for block in blocks if " install" not in block]
    if training_flags is None:
        blocks = [block for block in blocks if "lerobot-train" not in block]
    train = f'lerobot-train() {{ command lerobot-train "$@" {training_flags}; }}\n'
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-e", "-c", _REVIEW + train + "".join(blocks)],
        cwd=folder,
        env=os.environ | {"PATH": path, "PORT": port, "WAIT_FOR_PAGE": _WAIT_FOR_PAGE},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done
