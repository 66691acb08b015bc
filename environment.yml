# HDF5, the libraries that the connector links, and the clients and linters that test it.
name: vol-zarr
channels:
  - conda-forge
  - nodefaults
dependencies:
  - hdf5=1.14.*=nompi*
  - blosc
  - bzip2
  - expat
  - isa-l
  - libcurl>=8.19
  - libdeflate
  - liblzma-devel
  - lz4-c
  - openssl
  - zstd
  - libnetcdf=4.10.*
  - netcdf-fortran
  - nco
  - minio-server
  - python=3.13
  - adlfs
  - dask-core
  - h5netcdf
  - h5py
  - hdf5plugin
  - kerchunk
  - netcdf4
  - pandas
  - pytables
  - pytest
  - s3fs
  - xarray
  - zarr>=3.4
  - mypy
  - ruff
  - shellcheck
