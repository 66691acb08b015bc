# What only the benchmark needs.
name: vol-zarr-bench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - matplotlib-base
  - tiledb-py>=0.36
