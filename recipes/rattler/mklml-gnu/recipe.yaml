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
  string: gomp_h${{ hash }}_${{ build }}
  script:
    file: .files/stage.sh
    env:
      MKLML_FLAVOR: gnu
      MKLML_RUNTIME: gomp
      LICENSE_ID: LicenseRef-IntelSimplifiedSoftwareOct2022
      STAGING_DIRECTORY: "."

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - python >=3.10
    - mkl-static ==${{ version }}
  host:
    - libgomp
  run:
    - _openmp_mutex * *_gnu
    - libgomp
  run_constraints:
    - llvm-openmp <0a0
    - intel-openmp <0a0
    - mkl <0a0
  run_exports:
    - mklml >=${{ version }},<2026.0a0 gomp_*

tests:
  - script:
      - bash tests/run.sh gnu gomp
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
