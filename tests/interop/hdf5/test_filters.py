"""The filters that the connector registers, and those that other programs' arrays show."""

import h5py
import numpy as np
import pytest
import zarr
from harness import run, run_python
from stores import writable
from zarr import codecs
from zarr.codecs.numcodecs import BZ2

VALUES = np.arange(6000, dtype="<i4").reshape(60, 100) // 7
WRITE = """
import h5py, numpy as np, sys
with h5py.File(sys.argv[1], "w") as file:
    values = np.arange(6000, dtype="<i4").reshape(60, 100) // 7
    file.create_dataset("zstd", data=values, compression=32015, compression_opts=(5,))
    options = (0, 0, 0, 0, 5, 2, 1)
    file.create_dataset("blosc", data=values, compression=32001, compression_opts=options)
"""
READ = """
import h5py, numpy as np, sys
with h5py.File(sys.argv[1]) as file:
    for dataset in file.values():
        assert dataset.id.get_storage_size() < dataset.nbytes / 2
        assert np.array_equal(dataset, np.arange(6000).reshape(60, 100) // 7)
    print(*(dataset.id.get_create_plist().get_filter(0)[::2] for dataset in file.values()))
"""
THEIRS = "import hdf5plugin\n"
OURS = "import h5py, sys; h5py.File(sys.argv[1] + '.zarr', 'w').close()\n"


def test_our_filters_and_hdf5plugins_read_each_others_files(tmp_path):
    shown = []
    for name, writer, reader in [("ours.h5", OURS, THEIRS), ("theirs.h5", THEIRS, OURS)]:
        run_python(writer + WRITE, tmp_path / name, connector="zarr create=suffix")
        assert (tmp_path / name).is_file()
        shown.append(run_python(reader + READ, tmp_path / name).stdout)
    assert shown[0] == shown[1]


@pytest.mark.parametrize(
    ("compressors", "filters"),
    [
        (None, []),
        (BZ2(level=2), [(1, (6,))]),
        (codecs.GzipCodec(level=3), [(1, (3,))]),
        (codecs.ZstdCodec(level=9), [(32015, (9,))]),
        ([codecs.ZstdCodec(level=1), codecs.Crc32cCodec()], [(32015, (1,)), (3, ())]),
        (
            codecs.BloscCodec(cname="lz4", clevel=4, shuffle="bitshuffle"),
            [(32001, (2, 2, 4, 25 * 100 * 4, 4, 2, 1))],
        ),
    ],
)
def test_a_foreign_array_shows_its_storage_and_repacks_with_it(
    local_store, tmp_path, compressors, filters
):
    store, repacked = local_store, tmp_path / "a.h5"
    array = zarr.create_group(writable(store)).create_array(
        "a", shape=(60, 100), dtype="<i4", chunks=(25, 128), fill_value=-3, compressors=compressors
    )
    array[:50] = VALUES[:50]
    run("h5repack", store, repacked, connector="zarr create=suffix")
    assert repacked.is_file()

    for path in (store, repacked):
        with h5py.File(path) as file:
            dataset = file["a"]
            properties = dataset.id.get_create_plist()
            assert [
                properties.get_filter(i)[::2] for i in range(properties.get_nfilters())
            ] == filters
            assert (dataset.chunks, dataset.fillvalue) == ((25, 100), -3)
            assert np.array_equal(dataset, array[...])
