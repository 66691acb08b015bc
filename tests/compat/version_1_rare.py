"""What h5py's high-level interface cannot write or show. Native HDF5 replays this too."""

import ctypes
from ctypes import c_size_t, c_uint, c_uint64

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5p, h5s, h5t
from harness import hid_t, libhdf5
from low_level import DEFAULT, STD_REF, Reference, call, predefined, write_raw

TEXT = h5py.string_dtype()
DONT_FILTER_PARTIAL_CHUNKS = 2


def changed(base, **settings):
    made = base.copy()
    for name, values in settings.items():
        call(f"H5Tset_{name}", made, *values)
    return made


def compound(size, *members):
    made = h5t.create(h5t.COMPOUND, size)
    for member in members:
        made.insert(*member)
    return made


def fixed_types():
    three_bytes = changed(h5t.STD_U32LE, size=[c_size_t(3)])
    odd_enum = h5t.enum_create(three_bytes)
    call("H5Tenum_insert", odd_enum, b"first", b"\x01\x02\x03")
    call("H5Tenum_insert", odd_enum, b"not \xff text", b"\x04\x05\x06")
    inside = {"precision": [c_size_t(9)], "offset": [c_size_t(3)], "pad": [1, 1]}
    pair = compound(4, (b"a", 0, h5t.STD_U8LE), (b"b", 2, h5t.STD_I16BE))
    fields = [c_size_t(bit) for bit in (30, 20, 7, 2, 16)]
    return {
        "time32": h5t.UNIX_D32BE,
        "time64": h5t.UNIX_D64LE,
        "vax": predefined("H5T_VAX_F32_g"),
        "odd_float": changed(h5t.IEEE_F32BE, fields=fields, ebias=[c_size_t(63)], inpad=[1]),
        "odd_integer": changed(h5t.STD_I16LE, **inside),
        "odd_bits": changed(h5t.STD_B16LE, **inside),
        "bits": h5t.STD_B16BE,
        "odd_enum": odd_enum,
        "opaque": h5t.create(h5t.OPAQUE, 2),
        "i4": h5t.STD_I32BE,
        "u8": h5t.STD_U64LE,
        "utf8": changed(h5t.C_S1, size=[c_size_t(3)], cset=[1], strpad=[h5t.STR_SPACEPAD]),
        "big_endian": compound(6, (b"b", 2, h5t.STD_I32BE), (b"\xff", 0, h5t.STD_U16BE)),
        "pairs": compound(8, (b"all", 0, h5t.array_create(pair, (2,)))),
    }


def write_fixed_types(group, types):
    """The bytes 1, 2, 3... as a dataset and as an attribute of each type."""
    for name, kind in types.items():
        data = bytes(range(1, 2 * kind.get_size() + 1))
        arguments = group.id, name.encode(), kind, h5s.create_simple((2,))
        write_raw(h5d.create(*arguments), data)
        write_raw(h5a.create(*arguments), data)


COMPLEX_PARTS = {"F16LE": "<f2", "F32BE": ">f4", "F64LE": "<f8"}


def complex_type(name):
    """Needs HDF5 2."""
    return predefined(f"H5T_COMPLEX_IEEE_{name}_g")


def write_complex(file):
    for name, code in COMPLEX_PARTS.items():
        kind = complex_type(name)
        data = np.array([1.5, -2, 0, 4], code).tobytes()
        arguments = file.id, name.encode(), kind, h5s.create_simple((2,))
        write_raw(h5d.create(*arguments), data)
        write_raw(h5a.create(*arguments), data)


def write_variable_types(group):
    pointers = (ctypes.c_char_p * 3)(None, b"", "\U0010fe80".encode())
    arguments = group.id, b"pointers", h5t.py_create(TEXT, logical=True), h5s.create_simple((3,))
    write_raw(h5d.create(*arguments), pointers)
    write_raw(h5a.create(*arguments), pointers)
    words = h5t.array_create(h5t.py_create(TEXT, logical=True), (3,))
    arguments = group.id, b"words", words, h5s.create(h5s.SCALAR)
    write_raw(h5d.create(*arguments), pointers)
    write_raw(h5a.create(*arguments), pointers)
    # A sequence of sequences of floats, one of which JSON cannot hold.
    numbers = (ctypes.c_uint32 * 2)(0x3FC00000, 0x7FC00001)
    inner = (c_size_t * 4)(2, ctypes.addressof(numbers), 0, 0)
    outer = (c_size_t * 4)(2, ctypes.addressof(inner), 1, ctypes.addressof(inner))
    nested = h5t.vlen_create(h5t.vlen_create(h5t.IEEE_F32LE))
    arguments = group.id, b"nested", nested, h5s.create_simple((2,))
    write_raw(h5d.create(*arguments), outer)
    write_raw(h5a.create(*arguments), outer)


def write_fills(group):
    for name, value in {
        "infinity": np.float32(np.inf),
        "minus_infinity": np.float64(-np.inf),
        "nan_payload": np.uint32(0x7FC00001).view("f4"),
        "complex": np.complex64(1 - 2j),
        "bool": np.True_,
        "bytes": np.bytes_("ab"),
        "opaque": np.void(b"\x01\x02"),
        "struct": np.array((1, 2.5), "i2,f4"),
    }.items():
        creation = h5p.create(h5p.DATASET_CREATE)
        kind = h5t.py_create(value.dtype, logical=True)
        call("H5Pset_fill_value", creation, kind, value.tobytes())
        h5d.create(group.id, name.encode(), kind, h5s.create_simple((1,)), creation)
    group.create_dataset("text", (1,), TEXT, fillvalue="none")
    creation = h5p.create(h5p.DATASET_CREATE)
    call("H5Pset_fill_value", creation, h5t.STD_I32LE, None)
    call("H5Pset_dset_no_attrs_hint", creation, True)
    group.create_dataset("undefined", data=np.int32([1, 2]), dcpl=creation)


def write_shapes(group):
    group.create_dataset("bounded", data=[1, 2], maxshape=(5,), chunks=(1,))
    group.create_dataset("wide", data=[b"a" * 256], dtype="S256", shuffle=True, compression=1)
    deep = h5t.array_create(h5t.STD_U8LE, (1, 2))
    write_raw(h5d.create(group.id, b"deep", deep, h5s.create_simple((1,) * 31)), b"\x01\x02")
    creation = h5p.create(h5p.DATASET_CREATE)
    creation.set_chunk((2,))
    creation.set_alloc_time(h5d.ALLOC_TIME_EARLY)
    call("H5Pset_chunk_opts", creation, DONT_FILTER_PARTIAL_CHUNKS)
    group.create_dataset("early", data=[1, 2, 3], dcpl=creation)
    group["square"] = np.eye(2, dtype="u1")
    group["row"] = np.uint8([1, 2, 3])
    for axis in (*group["square"].dims, *group["row"].dims):
        axis.label = "m"


def write_names(file):
    creation = h5p.create(h5p.GROUP_CREATE)
    creation.set_link_creation_order(h5p.CRT_ORDER_TRACKED)
    creation.set_attr_creation_order(h5p.CRT_ORDER_TRACKED)
    call("H5Pset_link_phase_change", creation, 12, 4)
    call("H5Pset_est_link_info", creation, 7, 20)
    call("H5Pset_local_heap_size_hint", creation, c_size_t(300))
    group = h5py.Group(h5g.create(file.id, b"names", gcpl=creation))
    utf8 = h5p.create(h5p.LINK_CREATE)
    utf8.set_char_encoding(h5t.CSET_UTF8)
    for name in (b"...", b"_hdf5", b"_hdf5.x", b".zattrs", b"tab\t", b"\xff"):
        h5g.create(group.id, name)
    h5g.create(group.id, "é".encode(), lcpl=utf8)
    group.id.links.create_soft("ü".encode(), b"/names/\xff", lcpl=utf8)
    group["type"] = np.dtype("u2")
    group["same_type"] = group["type"]
    group.id.set_comment(b"type", b"of a type \xff")
    group.id.set_comment(b"...", b"of a group")
    group["last"] = h5py.SoftLink("gone")
    del group["last"]
    return group


def write_attributes(group):
    for number, name in enumerate(
        [b"\xff", b"_ARRAY_DIMENSIONS", b"_NCZARR_ATTR_", b"_nc3_strict"]
    ):
        h5a.create(group.id, name, h5t.STD_U8LE, h5s.create(h5s.SCALAR)).write(np.array(number))
    list_class = hid_t.in_dll(libhdf5, "H5P_CLS_ATTRIBUTE_CREATE_ID_g")
    utf8 = h5p.PropCreateID(call("H5Pcreate", list_class))
    call("H5Pset_char_encoding", utf8, h5t.CSET_UTF8)
    scalar = h5s.create(h5s.SCALAR)
    made = call("H5Acreate2", group.id, "é".encode(), h5t.STD_U8LE, scalar, utf8, DEFAULT)
    write_raw(h5a.AttrID(made), b"\x05")
    ended = changed(h5t.C_S1, size=[c_size_t(4)])
    write_raw(h5a.create(group.id, b"after_the_end", ended, scalar), b"a\0bc")
    group.attrs["null_string"] = h5py.Empty("S1")
    group.attrs["empty"] = np.empty((0, 2), "i2")
    group.attrs["half"] = np.float16([0.1, -np.inf])
    group["/shapes/row"].attrs["_FillValue"] = np.uint8([9])
    group["/fills/bool"].attrs["_FillValue"] = [True]
    group["/fills/bytes"].attrs["_FillValue"] = np.bytes_("ab")


def file_creation():
    creation = h5p.create(h5p.FILE_CREATE)
    creation.set_sizes(4, 4)
    call("H5Pset_sym_k", creation, 20, 5)
    call("H5Pset_istore_k", creation, 40)
    creation.set_file_space_strategy(h5py.h5f.FSPACE_STRATEGY_PAGE, True, 2)
    call("H5Pset_file_space_page_size", creation, c_uint64(8192))
    call("H5Pset_shared_mesg_nindexes", creation, 1)
    call("H5Pset_shared_mesg_index", creation, 0, c_uint(2), 100)
    call("H5Pset_shared_mesg_phase_change", creation, 30, 20)
    return creation


def write_rare(file):
    write_fixed_types(file.create_group("fixed"), fixed_types())
    write_variable_types(file.create_group("variable"))
    write_fills(file.create_group("fills"))
    write_shapes(file.create_group("shapes"))
    write_attributes(write_names(file))


def regions():
    names = ("all", "none", "points", "blocks", "regular")
    spaces = {name: h5s.create_simple((4, 5)) for name in names}
    spaces["none"].select_none()
    spaces["points"].select_elements([(3, 1), (0, 4)])
    spaces["blocks"].select_hyperslab((0, 0), (1, 1), block=(1, 2))
    spaces["blocks"].select_hyperslab((2, 1), (1, 1), block=(2, 3), op=h5s.SELECT_OR)
    spaces["regular"].select_hyperslab((0, 1), (2, 2), (3, 2))
    return spaces


def write_references(file, other):
    """Each row of `regions`, then the rest in the order below, and last a null reference."""
    file["grid"] = np.arange(20, dtype="u1").reshape(4, 5)
    anonymous = file.create_dataset(None, data=[7])
    references = (Reference * 10)()
    for reference, space in zip(references, regions().values(), strict=False):
        call("H5Rcreate_region", file.id, b"grid", space, DEFAULT, reference)
    call("H5Rcreate_object", anonymous.id, b".", DEFAULT, references[5])
    call("H5Rcreate_object", other.id, b"/model/links/target", DEFAULT, references[6])
    region = h5s.create_simple((3,))
    region.select_elements([(2,)])
    call("H5Rcreate_region", other.id, b"/model/links/target", region, DEFAULT, references[7])
    call("H5Rcreate_attr", other.id, b"/model", b"float32", DEFAULT, references[8])
    arguments = file.id, b"references", STD_REF, h5s.create_simple((10,)), DEFAULT, DEFAULT
    dataset = h5d.DatasetID(call("H5Dcreate2", *arguments, DEFAULT))
    call("H5Dwrite", dataset, STD_REF, DEFAULT, DEFAULT, DEFAULT, references)
    call("H5Awrite", h5a.AttrID(call("H5Acreate2", *arguments)), STD_REF, references)
    file["linked_later"] = anonymous
    for reference in references[:9]:
        call("H5Rdestroy", reference)
