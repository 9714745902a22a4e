"""Writes a gzipped array with h5py's own choice of chunks, and times reading it."""

import itertools
import sys
import time

import h5py
import numpy as np

job, path = sys.argv[1:]


def write(rows):
    rng = np.random.default_rng(7)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=rng.normal(0, 20, (rows, 3, 16, 16)).round().astype("f4"), compression="gzip")
        file["y"] = rng.integers(0, 10, rows)
    return 0


def read():
    start = time.perf_counter()
    with h5py.File(path) as file:
        file["x"][:], file["y"][:]
    return time.perf_counter() - start


class Samples:
    def __init__(self):
        self.file = None
        with h5py.File(path) as file:
            self.len = len(file["y"])

    def __len__(self):
        return self.len

    def __getitem__(self, index):
        if self.file is None:
            self.file = h5py.File(path)
            self.x, self.y = self.file["x"], self.file["y"]
        return self.x[index], self.y[index]


def load():
    """An epoch would take minutes, so this times a few batches, and scales."""
    import torch

    samples = Samples()
    batches = iter(torch.utils.data.DataLoader(samples, 16, shuffle=True, num_workers=2, prefetch_factor=1))
    next(batches), next(batches)
    start = time.perf_counter()
    count = sum(len(labels) for _, labels in itertools.islice(batches, 8))
    return (time.perf_counter() - start) * len(samples) / count


print(read() if job == "read" else load() if job == "load" else write(int(job)))
