# What builds and repairs the wheel, and a Python with no HDF5 to install it into.
name: vol-zarr-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - auditwheel
  - certifi
  - cftime
  - numpy
  - patchelf
  - pip
  - scikit-build-core
