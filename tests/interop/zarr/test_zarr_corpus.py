"""Every Zarr array of the corpus, read through HDF5, against the digest that Zarr readers give."""

import csv
import hashlib

import h5py
import numpy as np
import pytest
from harness import run


def zarr_rows(corpus):
    with open(corpus / "expected.tsv", newline="") as table:
        return [row for row in csv.DictReader(table, delimiter="\t") if "zarr" in row["kind"]]


def little_endian(values):
    """Packed, with UTF-8 fields as the UTF-32 that the store has."""
    if values.dtype.names is None:
        text = h5py.check_string_dtype(values.dtype)
        if text and text.encoding == "utf-8":
            return np.char.decode(values, "utf-8").astype(f"<U{text.length // 4}")
        return values.astype(values.dtype.newbyteorder("<"))
    return np.rec.fromarrays([little_endian(values[name]) for name in values.dtype.names])


def digest(dataset):
    values = np.asarray(dataset[...])
    text = h5py.check_string_dtype(dataset.dtype)
    if dataset.dtype.kind == "O" or (text and text.encoding == "utf-8"):
        content = b"".join(bytes(item) + b"\n" for item in values.ravel())
    else:
        content = little_endian(values).tobytes()
    return hashlib.sha256(content).hexdigest()


def read_row(corpus, row):
    with h5py.File(corpus / row["store"], "r") as file:
        dataset = file["data" if row["node"] == "/" else row["node"]]
        assert ",".join(map(str, dataset.shape)) == row["shape"]
        return digest(dataset)


def test_every_readable_array_gives_its_digest(corpus):
    rows = [row for row in zarr_rows(corpus) if row["reader"] != "none"]
    wrong = {}
    for row in rows:
        try:
            if read_row(corpus, row) != row["sha256"]:
                wrong[row["store"], row["node"]] = "another digest"
        except Exception as error:
            wrong[row["store"], row["node"]] = repr(error)
    assert rows and not wrong, "\n".join(map(str, wrong.items()))


def test_an_array_that_no_reader_decodes_is_refused_by_name(corpus):
    rows = [row for row in zarr_rows(corpus) if row["reader"] == "none"]
    rows = [row for row in rows if "json2" not in row["features"]]
    assert rows
    for row in rows:
        with pytest.raises(Exception, match=row["features"].split()[0].removeprefix("numcodecs.")):
            read_row(corpus, row)


def test_objects_that_zarr_python_2_stored_as_json_are_read(corpus):
    with h5py.File(corpus / "zarr2/zarrita/1d.contiguous.json2.O.zarr") as file:
        assert list(file["data"]) == [b"foo", b"bar", b"baz", b"qux"]


def test_h5dump_reads_the_climate_store(corpus, tmp_path):
    rows = [row for row in zarr_rows(corpus) if row["store"].endswith("bcsd_v3.zarr")]
    assert len(rows) == 5
    for row in rows:
        output = tmp_path / row["node"]
        run("h5dump", "-d", row["node"], "-b", "LE", "-o", output, corpus / row["store"])
        assert hashlib.sha256(output.read_bytes()).hexdigest() == row["sha256"]
