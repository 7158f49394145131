"""A campaign in a lab's home, and what its outputs hold."""

import json

import h5py

from robo_assets.samples.mimicgen import START, SampleWorker, write_source

A, B, C = "nat_teapot_6_w0", "r2_teapot_6_w1", "nat_Jar023_w2"


class Campaign:
    def __init__(self, lab):
        self.lab = lab
        self.root = lab.raw / "mimicgen"
        self.out = lab.out / "mimicgen"
        self.source = self.root / "source.hdf5"
        self.tsv = self.root / "episode_times.tsv"
        write_source(self.source)

    def finished(self, name, seconds, sources=(), missed=0, **options):
        """A worker whose successes came at these seconds after the start."""
        worker = SampleWorker(self.root, name, **options)
        worker.write_finished([START + second for second in seconds], sources, missed=missed)
        return worker

    def configure(self, **settings):
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        self.lab.configure("\n".join(["[mimicgen]", *lines]))

    def append(self, text):
        with open(self.tsv, "a") as file:
            file.write(text)

    @property
    def selection(self):
        return json.loads((self.out / "selection.json").read_text())

    def column(self, key):
        return [row[key] for row in self.selection]

    @property
    def seconds(self):
        return [time - START for time in self.column("t")]

    @property
    def promise(self):
        return self.lab.manifest("selection", "default").layout.promise

    @property
    def shards(self):
        """{"shard_00/teapot_teapot_6": the true second of each demo, read from its states}."""
        found = {}
        for path in sorted(self.out.glob("gen/shard_*/*/*/demo.hdf5")):
            with h5py.File(path) as file:
                demos = [file[f"data/demo_{number}"] for number in range(len(file["data"]))]
                found["/".join(path.parts[-4:-2])] = [one["states"][0, 0] - START for one in demos]
        return found
