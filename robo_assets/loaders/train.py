"""`robo-assets-train`: lerobot's own trainer and flags, on one of our training sets."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.sets.index import INDEX_FILE


def main() -> None:
    parser = _parser()
    options, lerobot_flags = parser.parse_known_args()
    if find_spec("lerobot") is None:
        parser.exit(
            1,
            "error: lerobot is not installed here. It needs an environment of its own, with Python "
            "3.12 or later. Install 'lerobot[dataset,training]==0.6.1' and robo-assets there.\n",
        )
    from robo_assets.loaders.lerobot_trainer import train

    try:
        train(
            options.index.parent if options.index.name == INDEX_FILE else options.index,
            lerobot_flags,
            run_length=options.run_length,
            size=options.size,
            on_error=options.on_error,
            check_files=options.check_files,
            cache=options.cache,
        )
    except RoboAssetsError as failure:
        # A DataLoader puts its worker's traceback before the message.
        message = str(failure).rpartition("SampleError: ")[2].strip()
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(failure, UsageError) else 1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="robo-assets-train",
        description="Runs lerobot-train on a training set of robo-assets, reading it in place.",
        epilog="Every other flag goes to lerobot-train: see `lerobot-train --help`. "
        "--dataset.root names the home, or the raw LeRobot folder of an SO-100 set, if it is not "
        "where the index says.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--index", type=Path, required=True, help="the set's folder, such as out/sets/mugs")
    add("--size", type=_size, metavar="HEIGHTxWIDTH", help="of the pictures (default: the set's)")
    add(
        "--run-length",
        type=_positive,
        default=1,
        metavar="N",
        help="read runs of N neighbouring samples: faster, but batches vary less (default: 1)",
    )
    add(
        "--on-error",
        choices=["raise", "resample"],
        default="raise",
        help="stop at a sample that cannot be read, or warn and take another (default: raise)",
    )
    add(
        "--check-files",
        choices=["content", "size"],
        default="content",
        help="how to check a file that was touched or copied after indexing (default: content)",
    )
    add("--cache", type=Path, default=True, metavar="DIR", help="a copy of the set's frame cache")
    add("--no-cache", dest="cache", action="store_false", help="read the raw files, not the cache")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _size(text: str) -> tuple[int, int]:
    height, cross, width = text.lower().partition("x")
    if not cross:
        raise argparse.ArgumentTypeError(f"{text!r} is not a height and a width, such as 240x320")
    return _positive(height), _positive(width)


if __name__ == "__main__":
    main()
