# Parallel HDF5 and its clients.
name: vol-zarr-mpi
channels:
  - conda-forge
  - nodefaults
dependencies:
  - hdf5=1.14.*=mpi_mpich*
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
  - libnetcdf=4.*=mpi_mpich*
  - mpich
  - minio-server
  - python=3.13
  - h5py=*=mpi_mpich*
  - cloudpickle
  - mpi4py
  - pytest
  - s3fs
  - zarr>=3.4
