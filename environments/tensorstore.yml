# TensorStore, whose libraries conflict with those of the main environment.
name: vol-zarr-tensorstore
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python
  - numpy
  - tensorstore>=0.1.82
