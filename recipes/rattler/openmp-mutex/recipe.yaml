schema_version: 1

context:
  version: "4.5"
  build: 0

package:
  name: _openmp_mutex
  version: ${{ version }}

build:
  number: ${{ build }}
  skip:
    - not (linux and x86_64)
  string: ${{ build }}_intel
  variant:
    down_prioritize_variant: 1
  script:
    file: .files/stage.sh
    env:
      STAGING_DIRECTORY: "."
  dynamic_linking:
    binary_relocation: false

requirements:
  host:
    - intel-openmp
  run:
    - intel-openmp
  run_constraints:
    - openmp_impl <0a0

tests:
  - script:
      - test $PREFIX/lib/libgomp.so.1 -ef $PREFIX/lib/libiomp5.so

about:
  homepage: https://www.openmp.org
  license: Apache-2.0
  license_file:
    - LICENSE
  summary: Makes every gcc-built package in an environment use Intel's OpenMP runtime

extra:
  recipe-maintainers:
    - conda-forge/onednn
