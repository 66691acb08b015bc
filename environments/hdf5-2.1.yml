# An HDF5 2 older than the headers that the plugin is built with.
name: vol-zarr-hdf5-2.1
channels:
  - conda-forge
  - nodefaults
dependencies:
  - hdf5=2.1.*=nompi*
