{% set version = "2025.3.1" %}
{% set build = 0 %}

package:
  name: mklml
  version: "{{ version }}"

build:
  skip: true  # [not (linux and x86_64)]
  number: {{ build }}
  script_env:
    - MKLML_FLAVOR=gnu
    - MKLML_RUNTIME=gomp
    - LICENSE_ID=LicenseRef-IntelSimplifiedSoftwareOct2022
  string: gomp_h{{ PKG_HASH }}_{{ build }}
  run_exports:
    - mklml >={{ version }},<2026.0a0 gomp_*

requirements:
  build:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
    - python >=3.10
    - mkl-static =={{ version }}
  host:
    - libgomp
  run:
    - _openmp_mutex * *_gnu
    - libgomp
  run_constrained:
    - llvm-openmp <0a0
    - intel-openmp <0a0
    - mkl <0a0

test:
  requires:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
  files:
    - tests
  commands:
    - bash tests/run.sh gnu gomp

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
