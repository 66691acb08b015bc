# The oldest HDF5 1.14, which the plugin must serve.
name: vol-zarr-hdf5-1.14.0
channels:
  - conda-forge
  - nodefaults
dependencies:
  - hdf5=1.14.0=nompi*
