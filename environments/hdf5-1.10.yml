# An HDF5 that knows no connectors, as Debian 12's.
name: vol-zarr-hdf5-1.10
channels:
  - conda-forge
  - nodefaults
dependencies:
  - hdf5=1.10.*=nompi*
