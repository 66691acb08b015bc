"""Copies of conda's packages with their own, renamed HDF5, as auditwheel makes them."""

import re
import shutil
import subprocess
from pathlib import Path

PRIVATE = re.compile(r"lib(hdf5|netcdf)")


def patchelf(*words):
    return subprocess.check_output(["patchelf", *words], text=True)


def make_private(file, prefix, libraries):
    """Gives `file` the copies in the folder `libraries`. Other libraries stay those of `prefix`."""
    libraries.mkdir(exist_ok=True)
    for name in filter(PRIVATE.match, patchelf("--print-needed", file).split()):
        copy = libraries / name.replace(".so", f"-{libraries.stem}.so")
        if not copy.exists():
            shutil.copy(prefix / "lib" / name, copy)
            patchelf("--set-soname", copy.name, copy)
            make_private(copy, prefix, libraries)
        patchelf("--replace-needed", name, copy.name, file)
    patchelf("--force-rpath", "--set-rpath", f"{libraries}:{prefix / 'lib'}", file)


def copy_package(name, prefix, destination):
    """Installs a package of the environment at `prefix` in the folder `destination`."""
    (source,) = {path.resolve() for path in Path(prefix).glob(f"lib/python3*/site-packages/{name}")}
    for metadata in source.parent.glob(f"{name}-*.dist-info", case_sensitive=False):
        shutil.copytree(metadata, destination / metadata.name)
    shutil.copytree(source, destination / name)
    for module in (destination / name).glob("*.so"):
        make_private(module, prefix, destination / f"{name}.libs")
