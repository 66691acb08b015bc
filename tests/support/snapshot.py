"""All that a program can learn of a file's content, as plain values that compare and print."""

import h5py
import numpy as np
from h5py import h5a, h5d, h5l, h5o, h5p, h5r, h5s, h5t

LAYOUTS = {
    h5d.COMPACT: "compact",
    h5d.CONTIGUOUS: "contiguous",
    h5d.CHUNKED: "chunked",
    h5d.VIRTUAL: "virtual",
}


def describe_type(type_id):
    kind = type_id.get_class()
    facts = [kind, type_id.get_size()]
    if kind == h5t.COMPOUND:
        facts += [
            (
                type_id.get_member_name(i),
                type_id.get_member_offset(i),
                describe_type(type_id.get_member_type(i)),
            )
            for i in range(type_id.get_nmembers())
        ]
    elif kind in (h5t.ARRAY, h5t.VLEN):
        facts += [type_id.dtype.shape, describe_type(type_id.get_super())]
    elif kind == h5t.STRING:
        facts += [type_id.get_cset(), type_id.get_strpad(), type_id.is_variable_str()]
    elif kind == h5t.ENUM:
        facts += [type_id.dtype.str, h5py.check_enum_dtype(type_id.dtype)]
    else:
        facts += [type_id.dtype.str]
    return facts


def describe_creation_list(dataset):
    properties = dataset.id.get_create_plist()
    has_fill = properties.fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED
    return {
        "layout": LAYOUTS[properties.get_layout()],
        "chunks": dataset.chunks,
        "sources": dataset.is_virtual and [source[1:3] for source in dataset.virtual_sources()],
        "external": [part[1:] for part in dataset.external or ()],
        "filters": [properties.get_filter(i)[:3] for i in range(properties.get_nfilters())],
        "fill": repr(dataset.fillvalue) if has_fill else properties.fill_value_defined(),
        "allocation": properties.get_alloc_time(),
    }


def describe_selection(space):
    kind = space.get_select_type()
    if kind == h5s.SEL_POINTS:
        return space.shape, space.get_select_elem_pointlist().tolist()
    if kind == h5s.SEL_HYPERSLABS:
        return space.shape, space.get_select_hyper_blocklist().tolist()
    return space.shape, kind


class Snapshot:
    """Objects are known by the first path to them, so shared links and references compare too."""

    def __init__(self, top):
        self.top = top
        self.paths = {h5o.get_info(top.id).addr: "."}
        self.objects = {".": top}
        self.links = {}
        pending = ["."]
        for path in pending:
            if isinstance(self.objects[path], h5py.Group):
                pending += self.read_links(path)

    def read_links(self, path):
        group = self.objects[path]
        self.links[path] = links = []
        found = []
        for name in group:
            proxy = group.id.links
            kind = proxy.get_info(name.encode()).type
            if kind != h5l.TYPE_HARD:
                is_user_defined = kind > h5l.TYPE_EXTERNAL
                links.append((name, kind if is_user_defined else proxy.get_val(name.encode())))
                continue
            member = group[name]
            first = self.paths.setdefault(h5o.get_info(member.id).addr, f"{path}/{name}")
            links.append((name, first))
            if first not in self.objects:
                self.objects[first] = member
                found.append(first)
        return found

    def path_of(self, object_id):
        return self.paths.get(h5o.get_info(object_id).addr, "elsewhere")

    def plain(self, value):
        if isinstance(value, h5py.RegionReference) and value:
            region = describe_selection(h5r.get_region(value, self.top.id))
            return ("region", self.path_of(self.top[value].id), region)
        if isinstance(value, h5py.Reference):
            return ("reference", self.path_of(self.top[value].id) if value else None)
        if not isinstance(value, np.ndarray | np.generic):
            return repr(value)
        if value.dtype.char == "g":  # its padding is undefined
            return (value.shape, [repr(element) for element in value.flat])
        if not value.dtype.hasobject and not value.dtype.names:
            return (value.dtype.str, value.shape, value.tobytes())
        if value.dtype.names:
            return [self.plain(value[name]) for name in value.dtype.names]
        return [self.plain(element) for element in value.flat]

    def describe_use(self, type_id):
        return describe_type(type_id), type_id.committed() and self.path_of(type_id)

    def describe_attributes(self, owner):
        tracked = owner.id.get_create_plist().get_attr_creation_order() & h5p.CRT_ORDER_TRACKED
        names = list(owner.attrs) if tracked else sorted(owner.attrs)
        opened = [(name, h5a.open(owner.id, name.encode())) for name in names]
        return [
            (name, self.describe_use(one.get_type()), one.shape, self.plain(owner.attrs[name]))
            for name, one in opened
        ]

    def describe(self, path):
        node = self.objects[path]
        parent = self.top.file.id if isinstance(self.top, h5py.Dataset) else self.top.id
        facts = {
            "attributes": self.describe_attributes(node),
            "comment": path != "." and parent.get_comment(path.encode()),
        }
        if isinstance(node, h5py.Group):
            facts["links"] = self.links[path]
        elif isinstance(node, h5py.Datatype):
            facts["type"] = describe_type(node.id)
        else:
            facts["type"] = self.describe_use(node.id.get_type())
            facts["shape"] = node.shape, node.maxshape
            facts["values"] = self.plain(node[()] if node.shape is None else node[...])
            facts.update(describe_creation_list(node))
        return facts


def snapshot(top):
    """Of a group or a dataset and all below it, by path and fact."""
    taken = Snapshot(top["/"] if isinstance(top, h5py.File) else top)
    return {
        (path, name): fact for path in taken.objects for name, fact in taken.describe(path).items()
    }


def assert_same(ours, native, context=""):
    found, expected = snapshot(ours), snapshot(native)
    for key, fact in expected.items():
        assert found.get(key) == fact, f"{key}\nours   {found.get(key)}\nnative {fact}\n{context}"
    assert found.keys() == expected.keys(), context
