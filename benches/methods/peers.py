"""Writes inputs of ROWS rows into this folder. Then it does each job that a line names, and prints its seconds and a count.

Like ndbatch, a job that saves syncs its file. A command's peer is not charged for starting Python.
"""

import io
import json
import os
import sys
import tarfile
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import safetensors.numpy
from PIL import Image
from sklearn.model_selection import GroupShuffleSplit, StratifiedKFold, train_test_split

ROWS, BATCH = int(sys.argv[1]), 256
random = np.random.default_rng(7)
towns = [f"Town {number}" for number in range(200)]
table = pl.DataFrame(
    {
        "size": random.standard_normal(ROWS, dtype=np.float32),
        "price": pl.Series(np.where(random.random(ROWS) < 0.05, np.nan, random.normal(100, 30, ROWS).round(2)), nan_to_null=True),
        "town": np.array(towns)[random.integers(0, 200, ROWS)],
        "time": pl.from_epoch(pl.Series(random.integers(10**9, 2 * 10**9, ROWS))).dt.to_string("%F %T"),
        "user": random.integers(0, ROWS // 20, ROWS),
        "label": random.integers(0, 10, ROWS),
    }
).rechunk()
users = pl.DataFrame({"user": random.permutation(ROWS // 20), "age": random.random(ROWS // 20, dtype=np.float32)})
pixels = random.integers(0, 256, (ROWS // 3, 8, 8, 3), dtype=np.uint8)
offsets = np.concatenate([[0], random.integers(1, 100, ROWS // 10).cumsum()])
tokens = random.integers(0, 50_000, offsets[-1], dtype=np.int32)
documents = pl.DataFrame({"tokens": np.split(tokens, offsets[1:-1])})
size, label, user = (table[name].to_numpy() for name in ["size", "label", "user"])

for name, frame in {"table": table, "users": users, "documents": documents}.items():
    frame.write_parquet(f"{name}.parquet")
np.savez("images.npz", pixels=pixels)
safetensors.numpy.save_file({"pixels": pixels}, "images.safetensors")
os.mkdir("shards")
with tarfile.open("shards/train.tar", "w") as shard:
    for number, picture in enumerate(pixels[::10]):
        member = tarfile.TarInfo(f"{number}.bin")
        member.size = picture.size
        shard.addfile(member, io.BytesIO(picture.tobytes()))


def count(query):
    return query.collect().to_series().to_numpy().size


def epoch(order, gather):
    return sum(len(gather(order[start : start + BATCH])) for start in range(0, len(order), BATCH))


def padded(picks, longest=100):
    starts = offsets[picks]
    lengths = np.minimum(offsets[picks + 1] - starts, longest)
    places = np.arange(lengths.max())
    return np.where(places < lengths[:, None], tokens.take(starts[:, None] + places, mode="clip"), 0).astype(np.float32)


def drawn(weights):
    return epoch(random.choice(ROWS, ROWS, p=weights / weights.sum()), size.take)


def saved(write, name, rows=ROWS):
    write(name)
    with open(name) as file:
        os.fsync(file.fileno())
    return rows


def save_tensors(array):
    return saved(lambda name: safetensors.numpy.save_file({"pixels": array}, name), "theirs.safetensors", len(array))


def preview():
    first = safetensors.safe_open("images.safetensors", "numpy").get_slice("pixels")[:64]
    sheet = Image.fromarray(first.reshape(8, 8, 8, 8, 3).swapaxes(1, 2).reshape(64, 64, 3))
    with Image.open("ours.png") as ours:
        return saved(sheet.resize(ours.size, Image.NEAREST).save, "theirs.png", 1)


def index():
    with tarfile.open("shards/train.tar") as shard:
        members = json.dumps([(it.name, it.offset_data, it.size) for it in shard])
    return saved(lambda name: Path(name).write_text(members), "theirs.json", 1)


rows = table.lazy()
windows = np.lib.stride_tricks.sliding_window_view(size, 32)
JOBS = {
    "ready": lambda: 0,
    "sort_by_number": lambda: size[table["size"].arg_sort().to_numpy()].size,
    "sort_by_text": lambda: count(rows.sort("town", "size", maintain_order=True).select("size")),
    "join": lambda: count(rows.join(users.lazy(), "user", "left", maintain_order="left").select("age")),
    "filter": lambda: count(rows.filter(pl.col("size") > 0).select("size")),
    "filter_text": lambda: count(rows.filter(pl.col("town").str.ends_with("7")).select("size")),
    "drop_missing": lambda: count(rows.select("size", "price").drop_nulls().drop_nans().select("size")),
    "categorize": lambda: table["town"].cast(pl.Enum(table["town"].unique().sort())).to_physical().cast(pl.Int64).to_numpy().size,
    "categorize_as": lambda: table["town"].cast(pl.Enum(towns)).to_physical().cast(pl.Int64).to_numpy().size,
    "parse_time": lambda: count(rows.select(pl.col("time").str.to_datetime().dt.epoch("s"))),
    "fill": lambda: count(rows.select(pl.col("price").fill_nan(0).fill_null(0).cast(pl.Float32))),
    "stack": lambda: np.stack([size, label, user], axis=1, dtype=np.float32).size,
    "one_hot": lambda: np.eye(10, dtype=np.float32).take(label, axis=0).size,
    "statistics": lambda: table.select(getattr(pl.col("price"), it)().alias(it) for it in ["count", "mean", "std", "min", "max"])[0, 0],
    "class_counts": lambda: len(table["user"].value_counts().sort("user")),
    "holdout": lambda: train_test_split(size, test_size=0.2)[0].size,
    "holdout_stratified": lambda: train_test_split(size, test_size=0.2, stratify=label)[0].size,
    "holdout_grouped": lambda: sum(size[side].size for side in next(GroupShuffleSplit(1, test_size=0.2).split(size, groups=user))),
    "folds_stratified": lambda: sum(size[train].size for train, _ in StratifiedKFold(5, shuffle=True).split(size, label)),
    "concat": lambda: np.concatenate([size, size]).size,
    "windows": lambda: epoch(random.permutation(len(windows)), windows.__getitem__),
    "weighted": lambda: drawn(user.astype(np.float64)),
    "balance": lambda: drawn(1 / np.bincount(label)[label]),
    "get": lambda: sum(pixels.take(np.arange(64 * it, 64 * it + 64) * 7919 % len(pixels), axis=0).size for it in range(400)),
    "cast": lambda: pixels.astype(np.float32).size,
    "normalize_channels": lambda: ((pixels - np.float32([1, 2, 3])) / np.float32([4, 5, 6])).size,
    "permute": lambda: np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)).size,
    "narrow": lambda: pixels[:, :4].astype(np.float32).size,
    "lengths": lambda: documents["tokens"].list.len().to_numpy().sum(),
    "truncate": lambda: epoch(random.permutation(len(documents)), lambda picks: padded(picks, 64)),
    "by_length": lambda: epoch(np.argsort(np.diff(offsets) + random.random(len(documents))), padded),
    "unbatch": lambda: documents["tokens"].explode().cast(pl.Int64).to_numpy().size,
    "save_npz": lambda: saved(lambda name: np.savez(name, pixels=pixels), "theirs.npz", len(pixels)),
    "save_safetensors": lambda: save_tensors(pixels),
    "save_arrow": lambda: saved(table.write_ipc, "theirs.arrow"),
    "save_parquet": lambda: saved(lambda name: table.write_parquet(name, compression="snappy"), "theirs.parquet"),
    "save_csv": lambda: saved(table.write_csv, "theirs.csv"),
    "save_jsonl": lambda: saved(table.write_ndjson, "theirs.jsonl"),
    "tensors_npz": lambda: np.load("images.npz")["pixels"].size,
    "tensors_safetensors": lambda: safetensors.numpy.load_file("images.safetensors")["pixels"].size,
    "command_inspect": lambda: int(len(pl.read_parquet("table.parquet").describe(percentiles=None)) > 0),
    "command_preview": preview,
    "command_index": index,
    "command_verify": lambda: int(zipfile.ZipFile("images.npz").testzip() is None),
    "command_convert": lambda: int(save_tensors(np.load("images.npz")["pixels"]) > 0),
}

for line in sys.stdin:
    start = time.perf_counter()
    result = JOBS[line.strip()]()
    print(time.perf_counter() - start, result, flush=True)
