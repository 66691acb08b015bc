"""pandas and PyTables, which take nothing but a regular file."""

import sys

import numpy as np
import pytest
from side_by_side import SideBySide
from stores import read_array

FRAMES = """
import pandas

for start in (0, 4):
    days = range(start, start + 4)
    frame = pandas.DataFrame(
        {"rain": [day / 2 for day in days], "site": ["ab"[day % 2] for day in days]},
        index=pandas.to_datetime(days, unit="D"),
    )
    frame.to_hdf("a.h5", key="log", append=True, data_columns=True, complevel=5, complib="blosc")
frame.to_hdf("a.h5", key="last")
print(len(pandas.read_hdf("a.h5", "log")), pandas.read_hdf("a.h5", "last").equals(frame))
print(pandas.read_hdf("a.h5", "log", where="rain > 1 & site == 'b'").rain.tolist())
with pandas.HDFStore("a.h5") as store:
    store.remove("log", where="rain < 1")
    print(store.keys(), store["log"].rain.tolist())
"""

TABLES = """
import numpy as np
import tables

with tables.open_file("a.h5", "w", title="Runs") as file:
    rows = np.array([(i, i * 7 % 100) for i in range(100)], [("id", "i4"), ("mass", "f8")])
    file.create_table("/run", "hits", rows, createparents=True).cols.mass.create_csindex()
    file.create_earray("/", "series", obj=np.arange(3), filters=tables.Filters(1))
    file.create_vlarray("/", "ragged", tables.Int32Atom()).append([1, 2])
    file.root._v_attrs.settings = {"seed": 1}
with tables.open_file("a.h5", "a") as file:
    file.root.series.append([3, 4])
    file.root.run.hits.append([(100, 0.5)])
    file.root.run.hits.remove_rows(1, 3)
    file.move_node("/ragged", "/run")
tables.copy_file("a.h5", "b.h5")
with tables.open_file("b.h5") as file:
    print(file.root.run.hits.read_where("mass < 2", field="id").tolist())
    print(file.title, file.root._v_attrs.settings, file.root.run.ragged[0].tolist())
print(tables.is_hdf5_file("a.h5"), tables.is_pytables_file("a.h5"))
"""


@pytest.fixture
def sides(tmp_path):
    return SideBySide(tmp_path)


def test_pandas_appends_queries_and_removes(sides):
    assert sides.run(sys.executable, "-c", FRAMES).splitlines() == [
        "8 True",
        "[1.5, 2.5, 3.5]",
        "['/last', '/log'] [1.0, 1.5, 2.0, 2.5, 3.0, 3.5]",
    ]
    sides.same_hdf5("a.h5")
    rows = read_array(sides.stores / "a.h5", "log/table")[...]
    np.testing.assert_array_equal(rows["rain"], np.arange(2, 8) / 2)


def test_pytables_indexes_edits_and_copies(sides):
    assert sides.run(sys.executable, "-c", TABLES).startswith("[0, 43, 100]\n")
    sides.run("ptrepack", "--complevel=3", "a.h5:/", "c.h5:/")
    for name in ("a.h5", "b.h5", "c.h5"):
        sides.same_hdf5(name)
        assert read_array(sides.stores / name, "series")[...].tolist() == [0, 1, 2, 3, 4]
