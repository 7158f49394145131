"""Textured, moving, noisy recordings. Pictures are encoded once, yet no two episodes are equal.

The functions import what they need, since they run `apart`.
"""

import os
import random
import shutil
import struct
from pathlib import Path

NOISE = 0.01
STRIP_TASK = "pick-cube"


def yor_episodes(folder: Path, episodes: int, ticks: int, height: int) -> None:
    """Each has actions of its own, and its number in a box at the end of the shared footage."""
    from robo_assets.samples.yor import VIEWS, SampleEpisode

    footage = folder / "footage"
    model = SampleEpisode(
        ticks=ticks, height=height, width=height * 4 // 3, noise=NOISE, b_frames=2
    )
    model.write(footage)
    for number in range(episodes):
        logs = SampleEpisode(ticks=ticks, seed=number, frames=dict.fromkeys(VIEWS, 1))
        episode = logs.write(folder / f"ep_{number:04d}")
        mark = struct.pack(">I4sQ", 16, b"free", number)
        for video in footage.glob("*.mp4"):
            (episode / video.name).write_bytes(video.read_bytes() + mark)
    shutil.rmtree(footage)


def png_episodes(folder: Path, episodes: int, frames: int, height: int) -> None:
    """Each links the same pictures in an order of its own."""
    from robo_assets.samples.clips import write_episode

    pool = folder / "pool"
    write_episode(pool, frames, height=height, width=height * 4 // 3, noise=NOISE)
    pictures = sorted(pool.iterdir())
    for number in range(episodes):
        episode = folder / f"task_{number % 3}" / f"episode_{number:04d}"
        episode.mkdir(parents=True)
        for position, picture in enumerate(random.Random(number).sample(pictures, frames)):
            os.link(picture, episode / f"{position:05d}.png")
    shutil.rmtree(pool)


def strips(folder: Path, tasks: int, strips_per_task: int, frames: int) -> None:
    """Each holds the same pixels, and its own name in a text chunk."""
    from robo_assets.formats.png.chunks import END, chunk
    from robo_assets.samples.strips import write_labels, write_strip

    model = folder / "model.png"
    write_strip(model, frames, noise=NOISE)
    pixels = model.read_bytes().removesuffix(END)
    model.unlink()
    for number in range(tasks):
        task = f"{STRIP_TASK}{number or ''}"
        write_labels(folder / f"{task}.pt", strips_per_task * frames, seed=number)
        for name in (f"{task}-{strip}.png" for strip in range(strips_per_task)):
            (folder / name).write_bytes(pixels + chunk(b"tEXt", f"Title\0{name}".encode()) + END)


def campaign(folder: Path, workers: int, demos: int, frames: int) -> None:
    from robo_assets.samples.mimicgen import write_campaign

    write_campaign(folder, workers=workers, demos=demos, frames=frames)


def lerobot_datasets(folder: Path, datasets: int, episodes: int) -> None:
    """Each links the same small videos, and has actions of its own."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from robo_assets.samples.lerobot import SampleDataset

    sample = SampleDataset(lengths=[24 + episode % 9 for episode in range(episodes)])
    model = sample.write(folder / "model")
    tables = [pq.read_table(model / sample.data_file(episode)) for episode in range(episodes)]
    actions = [sample.action(episode).ravel() for episode in range(episodes)]
    for number in range(datasets):
        dataset = folder / f"user_{number % 100}" / f"dataset_{number}"
        shutil.copytree(
            model, dataset, copy_function=os.link, ignore=shutil.ignore_patterns("*.parquet")
        )
        for episode, table in enumerate(tables):
            shifted = pa.FixedSizeListArray.from_arrays(actions[episode] + number / 1000, 6)
            changed = table.set_column(table.column_names.index("action"), "action", shifted)
            pq.write_table(changed, dataset / sample.data_file(episode))
    shutil.rmtree(model)


def aloha_episodes(folder: Path, episodes: int, steps: int, height: int) -> None:
    """With two cameras of uncompressed pictures, as the recorder writes them."""
    import h5py

    from robo_assets.samples.hdf5 import ALOHA_CAMERAS, write_aloha
    from robo_assets.samples.scene import draw

    size = (height, height * 4 // 3)
    for seed in range(episodes):
        path = write_aloha(folder / f"episode_{seed}.hdf5", steps=steps, seed=seed, cameras=())
        with h5py.File(path, "a") as file:
            for view, camera in enumerate(ALOHA_CAMERAS[:2]):
                name = f"observations/images/{camera}"
                film = file.create_dataset(name, (steps, *size, 3), "u1", chunks=(1, *size, 3))
                for step in range(steps):
                    film[step] = draw(step, *size, view=view, seed=seed, noise=NOISE)


def rlds_dataset(
    folder: Path, episodes: int, steps: int, height: int, width: int, cameras: int
) -> None:
    """In eight shards. Each episode has a last row without an action."""
    from imagecodecs import jpeg8_encode

    from robo_assets.samples.rlds import arm_episode, write_rlds
    from robo_assets.samples.scene import draw

    films = {
        f"steps/observation/image{f'_{view}' * bool(view)}": [
            jpeg8_encode(draw(row, height, width, view=view, noise=NOISE), level=95)
            for row in range(steps + 1)
        ]
        for view in range(cameras)
    }
    recorded = []
    for seed in range(episodes):
        # A comment makes each episode's pictures differ, so that no video is encoded only once.
        comment = b"\xff\xfe" + struct.pack(">HQ", 10, seed)
        own = {key: [file[:2] + comment + file[2:] for file in films[key]] for key in films}
        recorded.append(arm_episode(steps, seed, size=(16, 16)) | own)
    shards = [recorded[start::8] for start in range(min(8, episodes))]
    write_rlds(folder, {"train": shards})


def jpeg_bags(folder: Path, bags: int, steps: int, height: int) -> None:
    """In rosbag2's MCAP with zstd: two cameras at 30 Hz, and states and commands at 90 Hz."""
    from mcap.writer import Writer

    from robo_assets.samples.bags import START_NS, SampleBag
    from robo_assets.samples.scene import draw, joints

    film, size = SampleBag(), (height, height * 4 // 3)
    for frame in range(min(steps, 250)):
        for view, camera in enumerate(("front", "wrist")):
            film.jpeg(f"/{camera}/image/compressed", 0, draw(frame, *size, view=view, noise=NOISE))
    folder.mkdir(parents=True)
    for seed in range(bags):
        positions = joints([tick / 3 for tick in range(3 * steps)], seed=seed)
        with open(folder / f"take{seed}.mcap", "wb") as file:
            writer, channels, bag = Writer(file), {}, SampleBag()
            writer.start("ros2")
            for tick, row in enumerate(positions):
                bag.joints("/joint_states", tick / 90, row)
                bag.joints("/joint_commands", tick / 90, row + 0.01)
                first = 2 * (tick // 3 + 50 * seed) % len(film.messages)
                for _, topic, picture in () if tick % 3 else film.messages[first : first + 2]:
                    picture.header = bag.header(tick / 90)
                    bag.messages.append((START_NS + round(tick / 90 * 1e9) + 10**6, topic, picture))
                for logged, topic, message in bag.messages:
                    kind = message.__msgtype__
                    if topic not in channels:
                        text = bag.store.generate_msgdef(kind, ros_version=2)[0].encode()
                        schema = writer.register_schema(kind, "ros2msg", text)
                        channels[topic] = writer.register_channel(topic, "cdr", schema)
                    data = bytes(bag.store.serialize_cdr(message, kind))
                    writer.add_message(channels[topic], logged, data, logged)
                bag.messages.clear()
            writer.finish()


def av1_datasets(folder: Path, episodes: int, steps: int, height: int) -> None:
    """`first` and `second`, in v2.1. Each episode is another stretch of one long film."""
    from benchmarks.measure import Command, measure, robo_assets
    from robo_assets.formats.video.probing import probe
    from robo_assets.formats.video.remuxing import find_cut, remux
    from robo_assets.samples.lerobot import SampleDataset
    from robo_assets.samples.scene import draw
    from robo_assets.samples.video import write_video

    class Blank(SampleDataset):
        def pictures(self, episode, camera):
            yield draw(0, 48, 64)

    size, raw = {"height": height, "width": height * 4 // 3}, folder / "raw"
    datasets = {
        name: Blank(lengths=[steps] * episodes, seed=place * episodes, **size)
        for place, name in enumerate(("first", "second"))
    }
    for name, sample in datasets.items():
        sample.write(raw / name)
    for view, camera in enumerate(Blank().cameras):
        pictures = (draw(n, **size, view=view, noise=NOISE) for n in range(steps + 4 * episodes))
        write_video(
            film := raw / "film.mp4", pictures, codec="av1", gop=2, options={"preset": "12"}
        )
        video = probe(film)
        for name, sample in datasets.items():
            for episode in range(episodes):
                start = 2 * (sample.seed + episode)
                cut = find_cut(film, video, range(start, start + steps))
                remux(film, video, cut, raw / name / sample.video_file(episode, camera), 30)
    for name in datasets:  # lerobot needs statistics, which the samples lack
        to = ("--to", "lerobot_v21", "--out-dir", folder / name)
        measure(Command(robo_assets("export", raw / name, *to)))
        shutil.rmtree(folder / name / ".robo-assets")
    shutil.rmtree(raw)
