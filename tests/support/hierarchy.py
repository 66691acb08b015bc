"""A store's hierarchy as zarr-python sees it."""

import warnings

from stores import is_one_file, is_remote, read_group


def members(store, consolidated, path="", is_open=False):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        if is_open and is_one_file(store):  # where a deleted key leaves a directory entry
            warnings.filterwarnings("ignore", "Object at")
        elif is_open:
            warnings.filterwarnings("ignore", "Object at .vol-zarr-claims")
        options = {"use_listings_cache": False} if is_remote(store) else None
        group = read_group(store, path=path, use_consolidated=consolidated, storage_options=options)
        return dict(group.members(max_depth=None))


def zarr_paths(store, path=""):
    """What zarr-python finds, which must not depend on the consolidated metadata."""
    nodes, entries = members(store, False, path), members(store, True, path)
    assert nodes.keys() == entries.keys()
    for name, node in nodes.items():
        assert node.attrs.asdict() == entries[name].attrs.asdict()
        assert getattr(node, "shape", None) == getattr(entries[name], "shape", None)
    return sorted(nodes)
