{% set version = "4.5" %}
{% set build = 0 %}

package:
  name: _openmp_mutex
  version: "{{ version }}"

build:
  skip: true  # [not (linux and x86_64)]
  number: {{ build }}
  string: {{ build }}_intel
  track_features:
    - _openmp_mutex-p-0
  binary_relocation: false

requirements:
  host:
    - intel-openmp
  run:
    - intel-openmp
  run_constrained:
    - openmp_impl <0a0

test:
  commands:
    - test $PREFIX/lib/libgomp.so.1 -ef $PREFIX/lib/libiomp5.so

about:
  home: https://www.openmp.org
  license: Apache-2.0
  license_file:
    - LICENSE
  summary: Makes every gcc-built package in an environment use Intel's OpenMP runtime

extra:
  recipe-maintainers:
    - conda-forge/onednn
