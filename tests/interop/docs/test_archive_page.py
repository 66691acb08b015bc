"""The commands of the page on archives work as they are written, one after another."""

import re

import numpy as np
import pandas
import xarray
from harness import SOURCE, run


def write_day(folder, day):
    values = np.full((1, 3, 4), 280 + day, "f4")
    times = [pandas.Timestamp("2024-01-01") + pandas.Timedelta(days=day)]
    coordinates = {"time": times, "lat": np.arange(3.0), "lon": np.arange(4.0)}
    dataset = xarray.Dataset({"sst": (("time", "lat", "lon"), values)}, coordinates)
    dataset.to_netcdf(folder / f"day{day}.nc", format="NETCDF3_CLASSIC")


def test_from_a_folder_to_a_bucket_and_a_daily_line(s3_store, tmp_path):
    daily, bucket = tmp_path / "daily", s3_store.rpartition("/")[0]
    daily.mkdir()
    for day in range(11):
        write_day(daily, day)
    page = (SOURCE / "docs" / "archive.md").read_text()
    page = page.replace("s3://bucket", bucket).replace("/data/daily", str(daily))
    for schedule, command in re.findall(r"(?m)^    (30 2 \* \* \* )?(\S.*)$", page):
        if schedule:
            write_day(daily, 11)
        run("sh", "-c", command, cwd=tmp_path, connector=None)
    published = xarray.open_zarr(f"{bucket}/sst.zarr")
    assert published.sst[:, 0, 0].values.tolist() == list(range(280, 292))
    assert published.time.dt.day.values.tolist() == list(range(1, 13))
