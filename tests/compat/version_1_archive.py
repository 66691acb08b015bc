"""What version_1/archive.h5 holds. `write_archive` wrote it, and it is never written again."""

import h5py
import numpy as np
from version_1 import DIRECTORY

ARCHIVE = DIRECTORY / "archive.h5"
USER_BLOCK = b"MATLAB 7.3 MAT-file".ljust(512, b".")
# Large enough that a rename moves only its header, and random so that it is stored as it is.
LARGE = np.random.RandomState(1).randint(256, size=10_000, dtype="u1")


def write_archive(path, open_file):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_userblock(len(USER_BLOCK))
    with open_file(path, "w", creation=creation) as file:
        file.attrs["title"] = "Größe"
        file.create_dataset("before", data=LARGE, chunks=LARGE.shape)
        file.create_dataset("g/rows", data=[[1, 2], [3, 4]], chunks=(1, 2))
        file["deleted"] = [5]
        file["link"] = h5py.SoftLink("/g/rows")
    with open_file(path, "r+") as file:
        file["g/rows"][1] = [6, 7]
        del file["deleted"]
    with open_file(path, "r+") as file:
        file.move("before", "g/renamed é")
    with open(path, "r+b") as file:
        file.write(USER_BLOCK)
