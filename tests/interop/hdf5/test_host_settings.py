"""What is stored and read does not depend on the program's floating-point mode or locale."""

import platform

import numcodecs
import numpy as np
import pytest
import zarr
from harness import assert_is_store, run, run_python
from stores import beside, read_array, writable

# NumPy is kept away from arithmetic on the values, which would meet the same settings.
START = """
import ctypes, locale, sys, h5py, numpy as np
libm = ctypes.CDLL("libm.so.6")

def flush_to_zero():
    state = (ctypes.c_uint32 * 8)()
    libm.fegetenv(state)
    state[7] |= 0x8040
    libm.fesetenv(state)

def settings():
    state = (ctypes.c_uint32 * 8)()
    libm.fegetenv(state)
    return state[0] & 0xFFFF, state[7] & 0xFFC0, locale.setlocale(locale.LC_ALL)

BITS = {
    2: [1, 0x2E66, 0x7BFF, 0x7D00, 0x8000],
    4: [1, 0x400000, 0x3DCCCCCD, 0x7F7FFFFF, 0x7FA00000, 0xFF800000],
    8: [1, 0x3FB999999999999A, 0x3FD5555555555555, 0x7FEFFFFFFFFFFFFF, 0x7FF4 << 48],
}
VALUES = {f"{size}_{bits:x}": np.array([bits], f"u{size}").view(f"f{size}")
          for size in BITS for bits in BITS[size]}
exec(sys.argv[2])
before = settings()
"""
WRITE = """
with h5py.File(sys.argv[1], "w") as file:
    for name, value in VALUES.items():
        data = file.create_dataset(name, (2,), value.dtype, fillvalue=value.reshape(()))
        data.attrs["a"] = data.attrs["_FillValue"] = data.attrs["missing_value"] = value
        file.flush()
        data.attrs["b"] = value
assert settings() == before
"""
READ = """
with h5py.File(sys.argv[1]) as file:
    for name, value in VALUES.items():
        data = file[name]
        assert data[:1].tobytes() == value.tobytes(), name
        for key in "a", "b", "_FillValue", "missing_value":
            assert data.attrs[key].tobytes() == value.tobytes(), (name, key)
assert settings() == before
"""
COPY = """
with h5py.File(sys.argv[1], "r+") as file:
    for name in file["from"]:
        file["plain"][name][...] = file["from"][name][...]
        file["to"][name][...] = file["values"][...]
"""
MODES = {
    "flush to zero": "flush_to_zero()",
    "towards zero": "libm.fesetround(0xC00)",
    "upwards": "libm.fesetround(0x800)",
    "traps": "libm.feenableexcept(0x1D)",
}
on_x86 = pytest.mark.only_if(platform.machine() == "x86_64")


def assert_bits_survive(store, setting, **options):
    """Each side is also tried alone, since a fault on both could cancel."""
    for stem, writing, reading in ("written", setting, ""), ("read", "", setting):
        name = beside(store, stem)
        run_python(START + WRITE, name, writing, **options)
        run_python(START + READ, name, reading, **options)
        assert_is_store(name)


@on_x86
@pytest.mark.parametrize("mode", MODES)
def test_attributes_and_fill_values_keep_their_bits(tmp_path, mode):
    assert_bits_survive(tmp_path / "a.zarr", MODES[mode])


@on_x86
@pytest.mark.parametrize("mode", MODES)
def test_filters_that_compute_give_what_numcodecs_gives(tmp_path, mode):
    store = tmp_path / "a.zarr"
    filters = {
        "scaled": numcodecs.FixedScaleOffset(1, 10, "f4", "i2"),
        "quantized": numcodecs.Quantize(2, "f4"),
        "differences": numcodecs.Delta("f4"),
        "halves": numcodecs.AsType("f2", "f4"),
        "rounded": numcodecs.BitRound(9),
    }
    values = np.append(np.random.default_rng(1).normal(size=99), 1e-40).astype("f4")
    root = zarr.open_group(writable(store), mode="w", zarr_format=2)
    root.create_array("values", data=values)
    for name, codec in filters.items():
        root.create_array(f"from/{name}", data=values, filters=[codec])
        root.create_array(f"to/{name}", shape=values.shape, dtype="f4", filters=[codec])
        root.create_array(f"plain/{name}", shape=values.shape, dtype="f4")
    run_python(START + COPY, store, MODES[mode])
    for name in filters:
        expected = root[f"from/{name}"][...].tobytes()
        assert read_array(store, f"plain/{name}")[...].tobytes() == expected, name
        assert read_array(store, f"to/{name}")[...].tobytes() == expected, name


CONVENTIONS = """
with h5py.File(sys.argv[1], "r+") as file:
    for name in "f2", "f4":
        data = file[name]
        print(*(np.asarray(value).tobytes().hex() for value in (data[0], *data.attrs.values())))
    data = file.create_dataset("new", data=VALUES["4_1"])
    data.attrs["_FillValue"] = VALUES["8_3fb999999999999a"]
"""


@on_x86
@pytest.mark.parametrize("mode", MODES)
def test_cf_attributes_round_to_their_variable_as_numpy_does(tmp_path, mode):
    store = tmp_path / "a.zarr"
    given = {"missing_value": 0.1, "valid_max": 1 / 3, "valid_min": 1e-40}
    root = zarr.open_group(store, mode="w")
    for kind in "f2", "f4":
        root.create_array(kind, shape=(1,), dtype=kind, fill_value=0.7, attributes=given)
    assert run_python(START + CONVENTIONS, store, MODES[mode]).stdout.split() == [
        np.array(value, kind).tobytes().hex()
        for kind in ("f2", "f4")
        for value in (0.7, *given.values())
    ]
    assert read_array(store, "new").fill_value == np.float32(0.1)


@pytest.fixture(scope="session")
def locales(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    run("localedef", "-i", "tr_TR", "-f", "ISO-8859-9", folder / "tr_TR", connector=None)
    return str(folder)


def test_a_decimal_comma_and_a_dotless_i_change_nothing(store, locales):
    setting = "locale.setlocale(locale.LC_ALL, 'tr_TR'); assert locale.str(0.5) == '0,5'"
    assert_bits_survive(store, setting, env={"LOCPATH": locales})
