# rattler-build build --recipe packaging/conda -c conda-forge
#
# cJSON comes from the system (Debian's libcjson-dev), and so the compiler does too.
package:
  name: vol-zarr
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script:
    - cmake -S . -B conda-build -G Ninja -DCMAKE_BUILD_TYPE=Release
      -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_INSTALL_PREFIX="$PREFIX"
    - cmake --build conda-build
    - cmake --install conda-build
  dynamic_linking:
    missing_dso_allowlist:
      - "*libcjson.so*"

requirements:
  build:
    - cmake
    - ninja
  host:
    - hdf5 1.14.* nompi*
    - blosc
    - bzip2
    - expat
    - isa-l
    - libcurl
    - libdeflate
    - liblzma-devel
    - libnetcdf * nompi*
    - lz4-c
    - openssl
    - zstd

tests:
  - script:
      # In HDF5's own prefix, one variable is enough.
      - HDF5_VOL_CONNECTOR=zarr h5mkgrp test.h5 /group
      - test -f test.h5/group/zarr.json
      - h5zarr info test.h5

about:
  license: BSD-3-Clause
  license_file: LICENSE
  summary: An HDF5 VOL connector that reads and writes Zarr
