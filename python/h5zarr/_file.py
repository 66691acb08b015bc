import ctypes
import inspect
import os
from typing import Any

import h5py

from ._loader import connector_function, hid_t, last_error
from ._options import option_text

H5PY_LIBRARY: str = h5py.defs.__file__
H5PY_KEYWORDS = frozenset(inspect.signature(h5py.File.__init__).parameters) - {"kwds"}


def select_connector(access_list: h5py.h5p.PropFAID, options: str) -> None:
    select = connector_function(H5PY_LIBRARY, "H5Pset_fapl_zarr", hid_t, ctypes.c_char_p)
    if select(access_list.id, os.fsencode(options)) < 0:
        raise OSError(last_error(H5PY_LIBRARY))


# A driver is h5py's public way to add to the file access list that it builds.
h5py.register_driver("h5zarr", select_connector)


class File(h5py.File):  # type: ignore[misc, unused-ignore]
    """An h5py.File that goes through the connector, whatever the environment says.

    It takes h5py.File's keywords, but for `driver`. Any other keyword is an option of the
    connector, and a bad one raises ValueError.
    """

    def __init__(
        self, name: str | bytes | os.PathLike[str], mode: str = "r", **keywords: Any
    ) -> None:
        if not isinstance(name, str | bytes | os.PathLike):
            raise TypeError(f"a store is named by a path or a URL, not a {type(name).__name__}")
        if keywords.pop("driver", None) is not None:
            raise ValueError("h5zarr.File takes no driver: use h5zarr.enable and h5py.File")
        for_h5py = {key: keywords.pop(key) for key in H5PY_KEYWORDS & keywords.keys()}
        super().__init__(name, mode, driver="h5zarr", options=option_text(keywords), **for_h5py)
