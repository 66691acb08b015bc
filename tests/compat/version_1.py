"""What the stores of format version 1 hold. Native HDF5 replays this to give the expected values.

The stores beside this file were written by `write_stores`, and are never written again.
`complex.zarr` was written with HDF5 2, and the others with 1.14.
"""

import contextlib
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import version_1_mixed
import version_1_rare
from harness import hid_t, libhdf5, run, store_file
from low_level import DEFAULT, STD_REF, Reference

DIRECTORY = Path(__file__).parent / "version_1"
CDL = DIRECTORY / "netcdf.cdl"
HAS_COMPLEX = h5py.version.hdf5_version_tuple >= (2,)
TEXT = h5py.string_dtype()
PADDED = np.dtype([("a", ">i2"), ("b", [("c", "<f8"), ("d", "S3")]), ("e", "u1", 2)], align=True)


def write_types(group):
    numbers = np.arange(1, 4)
    for code in ["i1", ">u2", "<i8", "<f2", ">f4", "<f8", "longdouble", "c8", "c16", "?", "S5"]:
        group[np.dtype(code).str[1:]] = numbers.astype(code)
    group.create_dataset("enum", data=[1, 0], dtype=h5py.enum_dtype({"off": 0, "on": 1}, "i2"))
    group["opaque"] = np.array([b"\x01\x00\x02"], "V3")
    group["tagged"] = np.array([5], "M8[s]").astype(h5py.opaque_dtype(np.dtype("M8[s]")))
    group["compound"] = np.array([(1, (2.5, b"ab"), (3, 4))], PADDED)
    group.create_dataset("array", (2,), ("i4", (3,)))[1] = [5, 6, 7]
    group.create_dataset("text", data=["", "Größe", b"\xff raw"], dtype=TEXT)
    group.create_dataset("sequence", (2,), h5py.vlen_dtype("<i4"))[1] = [8, 9]
    group["variable_compound"] = np.array([(1, "one")], [("n", "i4"), ("word", TEXT)])
    space = h5py.h5s.create_simple((2,))
    h5py.h5d.create(group.id, b"bits", h5py.h5t.STD_B8LE, space)
    twelve_bits = h5py.h5t.STD_I16BE.copy()
    twelve_bits.set_precision(12)
    h5py.Dataset(h5py.h5d.create(group.id, b"twelve_bits", twelve_bits, space))[:] = [-5, 2047]
    spaced = h5py.h5t.FORTRAN_S1.copy()
    spaced.set_size(4)
    h5py.Dataset(h5py.h5d.create(group.id, b"spaced", spaced, space))[:] = [b"a", b"bc"]
    group["committed"] = np.dtype([("x", "f4"), ("y", "f4")])
    group["committed"].attrs["units"] = "m"
    group.create_dataset("uses_committed", (1,), group["committed"])[0] = (1, 2)
    group.attrs.create("uses_committed", (3, 4), dtype=group["committed"])
    group["unnamed"] = np.dtype(">u4")
    group.create_dataset("uses_unnamed", (1,), group["unnamed"])[0] = 5
    del group["unnamed"]


def write_layouts(group):
    values = np.arange(12, dtype="i4").reshape(3, 4)
    group["scalar"] = 1.5
    group["null"] = h5py.Empty("f4")
    group.create_dataset("no_rows", (0, 2), "u1", maxshape=(None, 2), fillvalue=7)
    group.create_dataset("unwritten", (3,), "f4", fillvalue=np.nan)
    group.create_dataset("never_filled", data=[1, 2], fillvalue=9, fill_time="never")
    group.create_dataset("timed", data=[1], track_times=True)
    group.create_dataset("two_chunks", (1024,), "i8", chunks=(512,), compression=1)[::100] = 1
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    compact.set_attr_phase_change(20, 10)
    group.create_dataset("compact", data=[1, 2], dcpl=compact)
    for name, filters in {
        "gzip": {"compression": 4},
        "shuffled": {"compression": 4, "shuffle": True, "fletcher32": True},
        "zstd": hdf5plugin.Zstd(),
        "blosc": hdf5plugin.Blosc(),
        "lzf": {"compression": "lzf"},
    }.items():
        group.create_dataset(name, data=values, chunks=(2, 2), **filters)


def write_attributes(owner):
    owner.attrs["text"] = "line\nbreak"
    owner.attrs["fixed"] = np.bytes_("abc")
    owner.attrs["float32"] = np.float32(-99.9)
    owner.attrs["largest"] = np.uint64(2**64 - 1)
    owner.attrs["not_finite"] = [np.nan, np.inf]
    owner.attrs["nan_payload"] = np.uint32(0xFFC00123).view("f4")
    owner.attrs["Größe"] = 1
    growing = h5py.h5s.create_simple((1,), (h5py.h5s.UNLIMITED,))
    h5py.h5a.create(owner.id, b"maximum", h5py.h5t.STD_U8LE, growing).write(np.uint8([3]))
    owner.attrs["matrix"] = np.eye(2, dtype=">i2")
    owner.attrs["one_long"] = [True]
    owner.attrs["compound"] = np.array((1, (2.5, b"ab"), (3, 4)), PADDED)
    owner.attrs["null"] = h5py.Empty("i4")
    owner.attrs["_nc_hdf5"] = 1j


def write_links(group):
    target = group.create_dataset("before_moving", data=[1, 2, 3])
    group.create_dataset("references", data=[target.ref, group.ref], dtype=h5py.ref_dtype)
    group.attrs["reference"] = target.ref
    group.file.flush()
    group.move("before_moving", "target")
    group["hard"] = target
    group["cycle"] = group
    group["soft"] = h5py.SoftLink("target")
    group["external"] = h5py.ExternalLink("other.h5", "/data")
    group["zarr.json"] = 1
    group["__two words"] = 2
    group["Größe"] = 3
    group["a\\b%"] = 4
    group["long" * 64] = 5
    group.id.set_comment(b"target", b"a comment")
    group["scale"] = [10, 20, 30]
    group["scale"].make_scale("x")
    target.dims[0].attach_scale(group["scale"])
    target.dims[0].label = "across"


def write_model(file):
    top = file.create_group("model", track_order=True)
    write_types(top.create_group("types"))
    write_layouts(top.create_group("layouts"))
    write_links(top.create_group("links", track_order=True))
    write_attributes(top)
    write_attributes(top["layouts/scalar"])


def write_sharded(file):
    options = {"chunks": (1, 512), "compression": 1}
    file["model"].create_dataset("sharded", (4, 512), "i8", **options)[::2] = 3


def write_new_references(file):
    references = (Reference * 3)()
    place, path = hid_t(file.id.id), b"/model/links/target"
    region = file[path].id.get_space()
    region.select_hyperslab((1,), (2,))
    libhdf5.H5Rcreate_object(place, path, DEFAULT, references[0])
    libhdf5.H5Rcreate_region(place, path, hid_t(region.id), DEFAULT, references[1])
    libhdf5.H5Rcreate_attr(place, b"/model", b"float32", DEFAULT, references[2])
    space = h5py.h5s.create_simple((3,))
    libhdf5.H5Dcreate2.restype = hid_t
    made = libhdf5.H5Dcreate2(place, b"new_references", STD_REF, hid_t(space.id), *[DEFAULT] * 3)
    assert libhdf5.H5Dwrite(hid_t(made), STD_REF, *[DEFAULT] * 3, references) == 0
    libhdf5.H5Dclose(hid_t(made))
    for reference in references:
        libhdf5.H5Rdestroy(reference)


def write_stores(directory):
    with store_file(directory / "hdf5.zarr", "w") as file:
        write_model(file)
        write_new_references(file)
    with store_file(directory / "hdf5.zarr", "r+", "chunks=shard") as file:
        write_sharded(file)
    run("ncgen", "-k", "nc4", "-o", directory / "netcdf.zarr", CDL)
    with store_file(directory / "rare.zarr", "w", creation=version_1_rare.file_creation()) as file:
        version_1_rare.write_rare(file)
    # A reference holds the name by which the other file was opened.
    with (
        contextlib.chdir(directory),
        store_file("hdf5.zarr") as other,
        store_file("references.zarr", "w") as file,
    ):
        version_1_rare.write_references(file, other)
    if HAS_COMPLEX:
        with store_file(directory / "complex.zarr", "w") as file:
            version_1_rare.write_complex(file)
    version_1_mixed.write_zarr_2(directory / "zarr_2.zarr")
    version_1_mixed.write_interrupted(directory / "interrupted.zarr")
    version_1_mixed.write_clearing(directory / "clearing.zarr")
