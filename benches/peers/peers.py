"""Runs an MNIST epoch for each line `CONTENDER EPOCH` read, and answers with its seconds.

Epoch 0 is answered with the checksum of benches/common instead.
"""

import gzip
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

Batches = Iterator[tuple[np.ndarray, np.ndarray]]
SCALE = np.float32(1) / np.float32(255)


def read(name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((Path(sys.argv[1]) / name).read_bytes()), np.uint8, offset=header)


IMAGES = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784).copy()
LABELS = read("train-labels-idx1-ubyte.gz", 8).astype(np.int64)


def with_numpy(epoch: int) -> Batches:
    order = np.random.default_rng(epoch).permutation(len(LABELS))
    for start in range(0, len(order), 64):
        batch = order[start : start + 64]
        yield np.multiply(IMAGES.take(batch, axis=0), SCALE, dtype=np.float32), LABELS[batch]


def with_torch(epoch: int) -> Batches:
    torch.manual_seed(epoch)
    dataset = TensorDataset(torch.from_numpy(IMAGES), torch.from_numpy(LABELS))
    for images, labels in DataLoader(dataset, batch_size=64, shuffle=True):
        yield images.float().mul_(float(SCALE)).numpy(), labels.numpy()


def checksum(batches: Batches) -> int:
    places = np.arange(1, 785, dtype=np.uint64)
    rows = (zip(images.view(np.uint32).astype(np.uint64) @ places, labels) for images, labels in batches)
    return sum(int(row) * (int(label) + 1) for batch in rows for row, label in batch) % 2**64


def seconds(batches: Batches) -> float:
    start = time.perf_counter()
    for images, _ in batches:
        images.ravel()[::16].sum()
    return time.perf_counter() - start


print(f"NumPy {np.__version__}, PyTorch {torch.__version__}", flush=True)
for line in sys.stdin:
    name, number = line.split()
    epoch = {"numpy": with_numpy, "torch": with_torch}[name](int(number))
    print(checksum(epoch) if number == "0" else seconds(epoch), flush=True)
