# CDO, which needs an older netCDF than the main environment has.
name: vol-zarr-cdo
channels:
  - conda-forge
  - nodefaults
dependencies:
  - hdf5=1.14.*=nompi*
  - cdo>=2.5
