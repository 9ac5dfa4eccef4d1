schema_version: 1

context:
  version: "2025.3.1"
  build: 0

package:
  name: mklml
  version: ${{ version }}

build:
  number: ${{ build }}
  skip:
    - not (linux and x86_64)
  string: iomp5_h${{ hash }}_${{ build }}
  variant:
    down_prioritize_variant: 2
  script:
    file: .files/stage.sh
    env:
      MKLML_FLAVOR: intel
      MKLML_RUNTIME: iomp5
      LICENSE_ID: LicenseRef-IntelSimplifiedSoftwareOct2022
      STAGING_DIRECTORY: "."

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - python >=3.10
    - mkl-static ==${{ version }}
  host:
    - intel-openmp
  run:
    - _openmp_mutex * *_intel
    - intel-openmp
  run_constraints:
    - llvm-openmp <0a0
    - mkl <0a0
  run_exports:
    - mklml >=${{ version }},<2026.0a0 iomp5_*

tests:
  - script:
      - bash tests/run.sh intel iomp5
    requirements:
      run:
        - ${{ compiler('c') }}
        - ${{ stdlib('c') }}
    files:
      source:
        - tests/

about:
  homepage: https://www.intel.com/content/www/us/en/developer/tools/oneapi/onemkl.html
  license: LicenseRef-IntelSimplifiedSoftwareOct2022
  license_file:
    - license.txt
    - tpp.txt
  summary: 'MKLML: the part of Intel MKL that deep learning uses, as one shared library'

extra:
  recipe-maintainers:
    - conda-forge/onednn
