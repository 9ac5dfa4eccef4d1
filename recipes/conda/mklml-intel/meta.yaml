{% set version = "2025.3.1" %}
{% set build = 0 %}

package:
  name: mklml
  version: "{{ version }}"

build:
  skip: true  # [not (linux and x86_64)]
  number: {{ build }}
  script_env:
    - MKLML_FLAVOR=intel
    - MKLML_RUNTIME=iomp5
    - LICENSE_ID=LicenseRef-IntelSimplifiedSoftwareOct2022
  string: iomp5_h{{ PKG_HASH }}_{{ build }}
  track_features:
    - mklml-p-0
    - mklml-p-1
  run_exports:
    - mklml >={{ version }},<2026.0a0 iomp5_*

requirements:
  build:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
    - python >=3.10
    - mkl-static =={{ version }}
  host:
    - intel-openmp
  run:
    - _openmp_mutex * *_intel
    - intel-openmp
  run_constrained:
    - llvm-openmp <0a0
    - mkl <0a0

test:
  requires:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
  files:
    - tests
  commands:
    - bash tests/run.sh intel iomp5

about:
  home: https://www.intel.com/content/www/us/en/developer/tools/oneapi/onemkl.html
  license: LicenseRef-IntelSimplifiedSoftwareOct2022
  license_file:
    - license.txt
    - tpp.txt
  summary: 'MKLML: the part of Intel MKL that deep learning uses, as one shared library'

extra:
  recipe-maintainers:
    - conda-forge/onednn
