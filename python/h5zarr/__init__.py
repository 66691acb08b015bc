"""Zarr stores through h5py, netCDF4 and the libraries that build on them.

with h5zarr.File("s3://bucket/run.zarr", "w", compressor="zstd:3") as f: ...
h5zarr.enable(create="suffix")
h5zarr.oindex(f["x"])[rows, columns]
h5zarr.stats()
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._enable import enable
from ._stats import Stats, stats

__all__ = ["File", "Stats", "enable", "oindex", "stats"]

if TYPE_CHECKING:
    from ._file import File
    from ._oindex import oindex
else:

    def __getattr__(name: str) -> object:
        """Imports h5py only when it is needed, since that starts its HDF5."""
        if name not in ("File", "oindex"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"._{name.lower()}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
