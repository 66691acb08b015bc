"""A store's hierarchy as zarr-python sees it."""

import warnings

import zarr


def members(store, consolidated):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        options = {"use_listings_cache": False} if "://" in str(store) else None
        group = zarr.open_group(
            store, mode="r", use_consolidated=consolidated, storage_options=options
        )
        return dict(group.members(max_depth=None))


def zarr_paths(store):
    """What zarr-python finds, which must not depend on the consolidated metadata."""
    nodes, entries = members(store, False), members(store, True)
    assert nodes.keys() == entries.keys()
    for path, node in nodes.items():
        assert node.attrs.asdict() == entries[path].attrs.asdict()
        assert getattr(node, "shape", None) == getattr(entries[path], "shape", None)
    return sorted(nodes)
