"""Writes HDF5 files with h5py, and what h5py reads of any such files.

    reference.py write FOLDER [large]    the fixtures, or many more kinds at a larger size
    reference.py read FOLDER OUT         NAME.npz in OUT for each file of FOLDER
"""

import ctypes
import sys
from pathlib import Path

import h5py
import numpy as np


def write(path, libver, large):
    rng = np.random.default_rng(7)
    rows = 3000 if large else 23
    ints = lambda *shape: rng.integers(0, 100, (rows, *shape))
    with h5py.File(path, "w", libver=libver) as file:
        add = file.create_dataset
        types = [order + code for order in "<>" for code in "u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split()]
        for code in types if large else [">i2", "<f2", ">f8"]:
            name = code.replace("<", "little_").replace(">", "big_")
            add(name, data=ints(3).astype(code))
            add(name + "_packed", data=ints(3).astype(code), compression="gzip", shuffle=True, chunks=(7, 2))
        add("flags", data=ints() > 50)
        add("across", data=ints(3, 4, 5).astype("f4"), chunks=(10, 1, 3, 2), compression="gzip")
        add("lzf", data=np.repeat(ints(4), 9, axis=1).astype("i2"), compression="lzf", chunks=(16, 20))
        add("noise", data=rng.integers(0, 256, (rows, 9), "u1"), compression="lzf", chunks=(4, 9))
        add("summed", data=ints(2).astype("i4"), fletcher32=True, shuffle=True, compression="gzip")
        add("single", data=ints(2).astype("u1"), chunks=(rows, 2))
        add("growing", data=ints(5).astype("u2"), chunks=(3, 2), maxshape=(None, 5))
        add("growing_last", data=ints(5).astype("u2"), chunks=(3, 2), maxshape=(rows, None))
        add("growing_both", data=ints(5).astype("u2"), chunks=(3, 2), maxshape=(None, None), compression="gzip")
        add("roomy", data=ints(5).astype("u2"), chunks=(4, 2), maxshape=(rows + 20, 11))
        add("shrunk", data=ints(9).astype("u1"), chunks=(4, 2), maxshape=(None, 9)).resize(4, axis=1)
        add("holes", (rows, 6), "f4", chunks=(5, 4), fillvalue=-1.5)[6:9, :3] = 2
        add("unwritten", (rows, 2), "i2", fillvalue=7)
        add("not_filled", (rows, 2), "i2", chunks=(5, 2)).attrs["_FillValue"] = np.int16(9)
        add("names", data=[f"né {at}" * (at % 3) for at in range(rows)], dtype=h5py.string_dtype())
        add("codes", data=np.array([f"c{at}" for at in range(rows)], "S6"), compression="gzip")
        lists = add("lists", (rows,), h5py.vlen_dtype("i4"))
        for at in range(rows):
            lists[at] = np.arange(at % 4) + at
        records = np.zeros(rows, [("id", ">u2"), ("at", "f4", (2,)), ("tag", "S3")])
        records["id"], records["at"], records["tag"] = ints(), ints(2), "ab"
        add("deep/er/records", data=records, compression="gzip")
        add("kinds", data=ints() % 2, dtype=h5py.enum_dtype({"cat": 0, "dog": 1}, "i1"))
        for name, set_up in [("compact", lambda it: it.set_layout(h5py.h5d.COMPACT)), ("early", allocate_early)]:
            settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            set_up(settings)
            space = h5py.h5s.create_simple((rows, 3), (rows, 3) if name == "compact" else (rows, 7))
            h5py.Dataset(h5py.h5d.create(file.id, name.encode(), h5py.h5t.STD_U8LE, space, settings))[:] = ints(3)
        if large:
            add("automatic", data=rng.random((rows, 3, 16, 16), "f4"), compression="gzip")
            add("paged", data=ints(4).astype("u1"), chunks=(1, 2), compression="gzip")
            add("scaled", data=ints(4).astype("i4"), scaleoffset=0)
            if "szip" in h5py.filters.encode:
                add("szip", data=ints(32).astype("i2"), compression="szip")
        file["deep/loop"] = h5py.SoftLink("/deep")
        file.attrs["title"] = "all kinds"


def allocate_early(settings):
    settings.set_chunk((4, 2))
    settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)


def write_unusual(file):
    """What C programs and NetCDF write, and h5py does not by itself."""
    h5t, space = h5py.h5t, h5py.h5s.create_simple((3,))
    file.create_dataset("sea", data=np.array([1.5, 1e20, 2.5], ">f4")).attrs["_FillValue"] = np.float32(1e20)
    file.create_dataset("counts", data=np.array([-9, 4, -8], "i2"), compression="gzip").attrs["missing_value"] = [-9, -8]
    file.attrs["seed"] = 2**60 + 1

    text = h5t.C_S1.copy()
    text.set_size(6)
    names = np.array([b"horse\0", b"cat\0e\0", b"\0at\0e\0"], "S6")
    h5py.h5d.create(file.id, b"names", text, space).write(space, space, names, mtype=text)

    short = h5t.STD_I16LE.copy()
    short.set_precision(12)
    record = h5t.create(h5t.COMPOUND, 4)
    record.insert(b"a", 0, short)
    record.insert(b"b", 2, h5t.STD_I16LE)
    h5py.h5d.create(file.id, b"twelve", record, space)

    options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    options.set_chunk((2, 2))
    options.set_shuffle()
    library = next(line.split()[-1] for line in open("/proc/self/maps") if "libhdf5-" in line)
    ctypes.CDLL(library).H5Pset_chunk_opts(ctypes.c_int64(options.id), 2)  # no filters on partial chunks
    edges = h5py.h5d.create(file.id, b"edges", h5t.STD_I32LE, h5py.h5s.create_simple((3, 3)), options)
    edges.write(h5py.h5s.ALL, h5py.h5s.ALL, np.arange(9, dtype="i4").reshape(3, 3))


def write_special(folder):
    values = np.arange(24, dtype="f4").reshape(6, 4)
    with h5py.File(folder / "splits.h5", "w") as file:
        for split, rows in [("train", 6), ("test", 2)]:
            file[f"{split}/x"], file[f"{split}/y"] = values[:rows], np.arange(rows)
        file["classes"] = [b"a", b"b", b"c"]
    with h5py.File(folder / "unreadable.h5", "w", libver="latest") as file:
        file["x"] = values
        file["linked"] = h5py.ExternalLink("splits.h5", "/train/x")
        file.create_dataset("outside", (6,), "u1", external=[("splits.h5", 0, 6)])
        layout = h5py.VirtualLayout((6, 4), "f4")
        layout[:] = h5py.VirtualSource("splits.h5", "train/x", (6, 4))
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("references", (6,), h5py.ref_dtype)
        file.create_dataset("blosc", (6,), "u1", chunks=(3,), compression=32001, allow_unknown_filter=True)
        brain = h5py.h5t.IEEE_F32LE.copy()
        brain.set_fields(15, 7, 8, 0, 7)
        brain.set_precision(16)
        brain.set_size(2)
        h5py.h5d.create(file.id, b"bfloat", brain, h5py.h5s.create_simple((6,)))
        file.create_dataset("packed", data=np.arange(6, dtype="i2")).attrs["scale_factor"] = 0.5
    with h5py.File(folder / "unusual.h5", "w", libver="latest") as file:
        write_unusual(file)
    with h5py.File(folder / "deep.h5", "w", libver="latest") as file:
        file["g/" * 33 + "x"] = values
    with h5py.File(folder / "large_chunks.h5", "w", libver="latest") as file:
        file.create_dataset("x", (2, 1 << 30), "u1", chunks=(1, (1 << 30)), maxshape=(None, 1 << 30), compression="gzip")
    with h5py.File(folder / "matlab.mat", "w", userblock_size=512) as file:
        file.create_dataset("X", data=values.T, compression="gzip", chunks=(3, 4))
        file["y"] = np.arange(6.0)[None]
    with open(folder / "matlab.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def read(path, out):
    """Each array by its dotted name. A list of arrays is its values and their offsets."""
    found = {}

    def add(name, values):
        if values.dtype.names:
            for member in values.dtype.names:
                add(f"{name}.{member}", values[member])
        elif values.dtype.kind in "biuf" and values.dtype.itemsize <= 8:
            found[name] = values.astype(values.dtype.newbyteorder("<").str)
        elif values.ndim == 1 and values.size and all(isinstance(it, bytes) for it in values):
            found[name] = np.array([it.decode() for it in values])
        elif values.ndim == 1 and values.size and all(isinstance(it, np.ndarray) and it.dtype.kind in "iuf" for it in values):
            found[name] = np.concatenate(values)
            found[name + "/lengths"] = np.array([len(it) for it in values])

    def visit(name, array):
        if isinstance(array, h5py.Dataset) and array.shape is not None and not name.startswith("#"):
            if not array.attrs.get("NAME", b"").startswith(b"This is a netCDF dim"):
                try:
                    add(name.replace("/", "."), np.asarray(array[()]))
                    markers = [np.asarray(array.attrs.get(key, "")) for key in ["_FillValue", "missing_value"]]
                    markers = [it for it in markers if it.dtype.kind in "iuf"]
                    if markers and array.dtype.kind in "iuf":
                        found[name.replace("/", ".") + "/missing"] = np.isin(array[()], np.hstack(markers).astype(array.dtype))
                except (OSError, TypeError, UnicodeError):
                    pass

    with h5py.File(path) as file:
        file.visititems(visit)
    np.savez_compressed(out, **found)


command, folder = sys.argv[1], Path(sys.argv[2])
if command == "write":
    for libver in ["earliest", "latest"]:
        write(folder / f"{libver}.h5", libver, large=len(sys.argv) > 3)
        read(folder / f"{libver}.h5", folder / f"{libver}.h5.npz")
    write_special(folder)
else:
    for path in filter(h5py.is_hdf5, folder.iterdir()):
        read(path, Path(sys.argv[3]) / f"{path.name}.npz")
