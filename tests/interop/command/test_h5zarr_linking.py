"""The command holds the connector itself, and so has one runtime."""

import zarr
from harness import BUILD, PLUGIN, native_file, run


def test_convert_does_not_load_the_plugin_that_the_environment_names(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file["v"] = [1, 2, 3]
    # A search for filters would open every library in the plugin's directory.
    (tmp_path / "plugins").mkdir()
    variables = {"LD_DEBUG": "files", "HDF5_PLUGIN_PATH": str(tmp_path / "plugins")}
    words = ["convert", tmp_path / "a.h5", tmp_path / "a.zarr"]
    loads = run(BUILD / "bin" / "h5zarr", *words, connector="zarr threads=2", env=variables).stderr
    assert "libhdf5" in loads and PLUGIN.name not in loads
    assert zarr.open_array(tmp_path / "a.zarr/v")[:].tolist() == [1, 2, 3]
