"""The least that each conversion must do: decode its input and write as many bytes, on all cores.

    python -m benchmarks.floors yor|strips|clips|select|encode|bags|rlds|copy RAW OUT OUTPUT_BYTES

Nothing is converted, resized, hashed, checked or flushed, and the files are of no use.
"""

import os
import random
import shutil
import struct
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import product, repeat
from multiprocessing import get_context
from pathlib import Path

CLIPS, CLIP_FRAMES = 5, 8
_BLOCK = 1 << 20


def _decode_video(video: Path) -> None:
    import av

    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass


def _inflate_strip(strip: Path) -> None:
    """Stops short of undoing the PNG's row filters."""
    from isal import isal_zlib

    inflater = isal_zlib.decompressobj()
    with open(strip, "rb") as file:
        file.seek(8)
        while head := file.read(8):
            length, kind = struct.unpack(">I4s", head)
            body = file.read(length)
            file.seek(4, os.SEEK_CUR)
            while kind == b"IDAT" and body:
                inflater.decompress(body, 8 * _BLOCK)
                body = inflater.unconsumed_tail


def _decode_clip_frames(episode: Path) -> None:
    from imagecodecs import spng_decode

    frames = sorted(episode.iterdir())
    starts = random.Random(episode.name).sample(range(len(frames) - CLIP_FRAMES + 1), CLIPS)
    for number in {start + step for start in starts for step in range(CLIP_FRAMES)}:
        spng_decode(frames[number].read_bytes())


def _read_demos(run: Path) -> None:
    import h5py

    with h5py.File(run) as file:
        for demo in file["data"].values():
            demo["src_demo_inds"][0]


def _encode_cameras(episode: Path) -> None:
    """With lerobot's AV1 settings."""
    import h5py

    from robo_assets.formats.video.encoding import Encoding, encode_video
    from robo_assets.formats.video.format import VideoFormat

    with h5py.File(episode) as file, tempfile.NamedTemporaryFile() as video:
        for film in file["observations/images"].values():
            encode_video(video.name, film, 50, Encoding(VideoFormat("av1")))


def _encode_topic(bag: Path, topic: str) -> None:
    from mcap.reader import NonSeekingReader

    with open(bag, "rb") as file:
        messages = NonSeekingReader(file).iter_messages([topic], log_time_order=False)
        _encode_jpegs(one.data[one.data.index(b"\xff\xd8\xff\xe0") :] for *_, one in messages)


def _encode_shard(shard: Path) -> None:
    """It verifies each record, as any reader of the format does."""
    from robo_assets.formats.rlds.example import new_example
    from robo_assets.formats.rlds.tfrecord import read_record, record_offsets

    for offset in record_offsets(shard):
        (example := new_example()).ParseFromString(read_record(shard, offset))
        for key, feature in example.features.feature.items():
            if "image" in key:
                _encode_jpegs(feature.bytes_list.value[:-1])


def _encode_jpegs(files: Iterable[bytes]) -> None:
    """From the JPEG's own planes to our default H.264."""
    import av

    options = {"preset": "superfast", "crf": "23", "bf": "0", "sc_threshold": "0", "g": "2"}
    decoder = av.CodecContext.create("mjpeg", "r")
    with tempfile.TemporaryFile() as video, av.open(video, "w", "mp4") as mp4:
        stream = mp4.add_stream("libx264", 30, options)
        decoder.thread_count = stream.codec_context.thread_count = 1
        for number, file in enumerate(files):
            [frame] = decoder.decode(av.Packet(file))
            if not number:
                stream.width, stream.height, stream.pix_fmt = frame.width, frame.height, "yuvj420p"
            frame.pts, frame.pict_type = number, 0
            mp4.mux(stream.encode(frame))
        mp4.mux(stream.encode())


_JOBS: dict[str, tuple[str, Callable[[Path], None]]] = {
    "encode": ("*.hdf5", _encode_cameras),
    "rlds": ("*.tfrecord-*", _encode_shard),
    "decode": ("**/*.mp4", _decode_video),
    "yor": ("ep_*/*.mp4", _decode_video),
    "strips": ("*.png", _inflate_strip),
    "clips": ("*/*", _decode_clip_frames),
    "select": ("*/*/demo.hdf5", _read_demos),
}


def _read_and_write(read: Callable[[Path], None], source: Path, target: Path, size: int) -> None:
    read(source)
    block = os.urandom(min(size, _BLOCK))
    with open(target, "wb") as file:
        for start in range(0, size, _BLOCK):
            file.write(block[: size - start])


def main(job: str, raw: Path, out: Path, output_bytes: int) -> None:
    if job == "copy":
        shutil.copytree(raw, out, copy_function=shutil.copyfile)
        return
    if job == "bags":
        cameras = product(
            raw.glob("*.mcap"), [f"/{n}/image/compressed" for n in ("front", "wrist")]
        )
        with ProcessPoolExecutor(len(os.sched_getaffinity(0)), get_context("fork")) as pool:
            list(pool.map(_encode_topic, *zip(*cameras, strict=True)))
        return
    pattern, read = _JOBS[job]
    sources = sorted(raw.glob(pattern))
    out.mkdir(parents=True)
    targets = [out / str(number) for number in range(len(sources))]
    sizes = repeat(output_bytes // len(sources))
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), get_context("fork")) as pool:
        list(pool.map(_read_and_write, repeat(read), sources, targets, sizes))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
