"""HDF5's C interface where h5py has none, and the facts about a file that a snapshot leaves out."""

import ctypes
import struct

from h5py import h5a, h5d, h5g, h5i, h5l, h5o, h5t
from harness import hid_t, libhdf5

Reference = ctypes.c_char * 64
STD_REF = hid_t.in_dll(libhdf5, "H5T_STD_REF_g")
DEFAULT = hid_t(0)

# Each getter of a creation list, and how many numbers it gives.
OF_OBJECTS = {"attr_creation_order": 1}
OF_GROUPS = {"link_phase_change": 2, "est_link_info": 2, "link_creation_order": 1}
OF_DATASETS = {"alloc_time": 1}
OF_FILES = {
    "sizes": 2,
    "sym_k": 2,
    "istore_k": 1,
    "file_space_strategy": 3,
    "file_space_page_size": 1,
    "shared_mesg_nindexes": 1,
    "shared_mesg_phase_change": 2,
}


def call(name, *arguments):
    """Takes h5py's identifiers as they are, and fails if HDF5 does."""
    function = libhdf5[name]
    if any(word in name for word in ("Ropen", "create2", "Pcreate", "Tcopy")):
        function.restype = hid_t
    result = function(*[hid_t(one.id) if hasattr(one, "id") else one for one in arguments])
    assert result >= 0, name
    return result


def predefined(symbol):
    return h5t.TypeID(call("H5Tcopy", hid_t.in_dll(libhdf5, symbol)))


def transfer(verb, owner, kind, buffer):
    if isinstance(owner, h5a.AttrID):
        call(f"H5A{verb}", owner, kind, buffer)
    else:
        call(f"H5D{verb}", owner, kind, DEFAULT, DEFAULT, DEFAULT, buffer)


def write_raw(owner, data):
    """To a dataset or an attribute, in its own type."""
    transfer("write", owner, owner.get_type(), data)


def decode(kind, data):
    """One element, with its pointers followed and without a compound's gaps."""
    if isinstance(kind, h5t.TypeStringID) and kind.is_variable_str():
        return ctypes.c_char_p.from_buffer_copy(data).value
    if isinstance(kind, h5t.TypeVlenID):
        count, address = struct.unpack("NN", data)
        base = kind.get_super()
        return elements(base, ctypes.string_at(address, count * base.get_size()))
    if isinstance(kind, h5t.TypeArrayID):
        return elements(kind.get_super(), data)
    if isinstance(kind, h5t.TypeCompoundID):
        indexes = range(kind.get_nmembers())
        members = [(kind.get_member_type(i), kind.get_member_offset(i)) for i in indexes]
        return [decode(one, data[at : at + one.get_size()]) for one, at in members]
    # The rest of a long double is padding.
    return data[:10] if kind == h5t.NATIVE_LDOUBLE else data


def elements(kind, data):
    size = kind.get_size()
    return [decode(kind, data[at : at + size]) for at in range(0, len(data), size)]


def read_raw(owner):
    kind = owner.get_type()
    buffer = ctypes.create_string_buffer(
        kind.get_size() * owner.get_space().get_simple_extent_npoints()
    )
    transfer("read", owner, kind, buffer)
    return elements(kind, buffer.raw)


def settings(creation, getters, *before):
    found = {}
    for name, count in getters.items():
        numbers = [ctypes.c_uint64() for _ in range(count)]
        call(f"H5Pget_{name}", creation, *before, *map(ctypes.byref, numbers))
        found[name] = [number.value for number in numbers]
    return found


def describe_content(owner):
    kind, space = owner.get_type().copy(), owner.get_space()
    values = None if kind.detect_class(h5t.REFERENCE) else read_raw(owner)
    extent = space.get_simple_extent_type(), space.shape, space.get_simple_extent_dims(True)
    return kind, extent, values


def describe_object(node):
    creation = node.get_create_plist()
    facts = {"count": h5o.get_info(node).rc, **settings(creation, OF_OBJECTS)}
    if isinstance(node, h5g.GroupID):
        facts |= settings(creation, OF_GROUPS)
        for name in node:
            link = node.links.get_info(name)
            hard = link.type == h5l.TYPE_HARD
            target = node.get_comment(name) if hard else node.links.get_val(name)
            facts["link", name] = link.type, link.cset, link.corder_valid and link.corder, target
    elif isinstance(node, h5d.DatasetID):
        facts |= settings(creation, OF_DATASETS)
        facts["fill"] = creation.fill_value_defined()
        facts["filters"] = [creation.get_filter(i)[:3] for i in range(creation.get_nfilters())]
        facts["content"] = describe_content(node)
    else:
        facts["type"] = node.copy()
    for index in range(h5a.get_num_attrs(node)):
        attribute = h5a.open(node, index=index)
        info = h5a.get_info(attribute)
        order = creation.get_attr_creation_order() and info.corder
        facts["attribute", attribute.name] = info.cset, order, describe_content(attribute)
    return facts


def details(top):
    paths = [b"."]
    h5o.visit(top.id, paths.append)
    return {
        (path, name): fact
        for path in paths
        for name, fact in describe_object(h5o.open(top.id, path)).items()
    }


def assert_same_details(ours, native):
    found, expected = details(ours), details(native)
    differing = [key for key in found | expected if found.get(key) != expected.get(key)]
    assert not differing, "\n".join(
        f"{k}: {found.get(k)}, not {expected.get(k)}" for k in differing
    )


def follow(kind, reference):
    """Opens a new-style reference's "object" or "attr"."""
    return h5i.wrap_identifier(call(f"H5Ropen_{kind}", reference, DEFAULT, DEFAULT))
