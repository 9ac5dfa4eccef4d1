{% set version = "3.7.2" %}
{% set build = 0 %}
{% set fast_build = "ON" %}

package:
  name: onednn-split
  version: "{{ version }}"

source:
  url: https://github.com/uxlfoundation/oneDNN/archive/v{{ version }}.tar.gz
  sha256: 21068e8cd2bf4077916bf31452eab5ac9998e620e1b22630a88f79c334857a5c

build:
  skip: true  # [not (linux and x86_64)]
  number: {{ build + ((20 - onednn_rank | default(0) | int) % 20 * 2 + 1) * 1000000 }}
  script_env:
    - ONEDNN_VARIANT={{ onednn_runtime }}_{{ onednn_blas }}
    - ONEDNN_VERSION={{ version }}
    - ONEDNN_BUILD_NUMBER={{ build }}
    - ONEDNN_FAST_BUILD={{ fast_build }}
    - CMAKE_C_COMPILER_LAUNCHER
    - CMAKE_CXX_COMPILER_LAUNCHER
    - CCACHE_CONFIGPATH

requirements:
  build:
    - {{ compiler('c') }}
    - {{ compiler('cxx') }}
    - {{ stdlib('c') }}
    - cmake
    - ninja
    - python >=3.10
  host:
    - tbb-devel  # [onednn_runtime == "tbb"]

outputs:
  - name: libonednn
    files:
      include:
        - lib/libdnnl.so.3*
        - share/doc/dnnl/*
        - share/onednn/records/libonednn/*
    build:
      string: {{ onednn_runtime }}_{{ onednn_blas }}_h{{ PKG_HASH }}_{{ build }}
      track_features:
        - libonednn-p-0  # [onednn_rank > 0]
        - libonednn-p-1  # [onednn_rank > 1]
        - libonednn-p-2  # [onednn_rank > 2]
        - libonednn-p-3  # [onednn_rank > 3]
        - libonednn-p-4  # [onednn_rank > 4]
        - libonednn-p-5  # [onednn_rank > 5]
        - libonednn-p-6  # [onednn_rank > 6]
      ignore_run_exports:
        - libstdcxx
      force_use_keys:
        - onednn_runtime
        - onednn_blas
        - dnnl_cpu_runtime
        - onednn_rank
        - onednn_spec
    requirements:
      build:
        - {{ compiler('c') }}
        - {{ compiler('cxx') }}
        - {{ stdlib('c') }}
        - cmake
        - ninja
        - python >=3.10
      host:
        - tbb-devel  # [onednn_runtime == "tbb"]
      run_constrained:
        - onednn =={{ version }} {{ onednn_runtime }}_{{ onednn_blas }}_*
    test:
      commands:
        - test -f $PREFIX/lib/libdnnl.so.3
    about:
      home: https://github.com/uxlfoundation/oneDNN
      license: Apache-2.0
      license_file:
        - LICENSE
        - THIRD-PARTY-PROGRAMS
      summary: oneAPI Deep Neural Network Library (oneDNN), the shared library alone

  - name: onednn
    files:
      include:
        - '**'
      exclude:
        - lib/libdnnl.so.3*
        - share/doc/dnnl/*
        - share/onednn/records/libonednn/*
        - share/onednn/records/onednn-cpu-{{ dnnl_cpu_runtime }}/*
    build:
      string: {{ onednn_runtime }}_{{ onednn_blas }}_h{{ PKG_HASH }}_{{ build }}
      track_features:
        - onednn-p-0  # [onednn_rank > 0]
        - onednn-p-1  # [onednn_rank > 1]
        - onednn-p-2  # [onednn_rank > 2]
        - onednn-p-3  # [onednn_rank > 3]
        - onednn-p-4  # [onednn_rank > 4]
        - onednn-p-5  # [onednn_rank > 5]
        - onednn-p-6  # [onednn_rank > 6]
      run_exports:
        - libonednn >={{ version }},<4.0a0 {{ onednn_runtime }}_*
      force_use_keys:
        - onednn_runtime
        - onednn_blas
        - dnnl_cpu_runtime
        - onednn_rank
        - onednn_spec
    requirements:
      run:
        - {{ pin_subpackage('libonednn', exact=True) }}
        - tbb-devel  # [onednn_runtime == "tbb"]
    test:
      requires:
        - {{ compiler('c') }}
        - {{ compiler('cxx') }}
        - {{ stdlib('c') }}
        - cmake
        - ninja
        - pkg-config
        - python >=3.10
      commands:
        - python -B $PREFIX/share/onednn/tests/run.py --variant {{ onednn_runtime }}_{{ onednn_blas }} --glibc {{ c_stdlib_version }}
    about:
      home: https://github.com/uxlfoundation/oneDNN
      license: Apache-2.0
      license_file:
        - LICENSE
        - THIRD-PARTY-PROGRAMS
      summary: oneAPI Deep Neural Network Library (oneDNN)

  - name: onednn-cpu-{{ dnnl_cpu_runtime }}
    files:
      include:
        - share/onednn/records/onednn-cpu-{{ dnnl_cpu_runtime }}/*
    build:
      string: {{ onednn_runtime }}_{{ onednn_blas }}_h{{ PKG_HASH }}_{{ build }}
      track_features:
        - onednn-cpu-{{ dnnl_cpu_runtime }}-p-0  # [onednn_rank > 0]
        - onednn-cpu-{{ dnnl_cpu_runtime }}-p-1  # [onednn_rank > 1]
        - onednn-cpu-{{ dnnl_cpu_runtime }}-p-2  # [onednn_rank > 2]
        - onednn-cpu-{{ dnnl_cpu_runtime }}-p-3  # [onednn_rank > 3]
        - onednn-cpu-{{ dnnl_cpu_runtime }}-p-4  # [onednn_rank > 4]
        - onednn-cpu-{{ dnnl_cpu_runtime }}-p-5  # [onednn_rank > 5]
        - onednn-cpu-{{ dnnl_cpu_runtime }}-p-6  # [onednn_rank > 6]
      run_exports:
        - libonednn >={{ version }},<4.0a0 {{ onednn_runtime }}_*
      force_use_keys:
        - onednn_runtime
        - onednn_blas
        - dnnl_cpu_runtime
        - onednn_rank
        - onednn_spec
    requirements:
      run:
        - {{ pin_subpackage('onednn', exact=True) }}
    test:
      commands:
        - test -f $PREFIX/include/onednn/dnnl.h
    about:
      home: https://github.com/uxlfoundation/oneDNN
      license: Apache-2.0
      license_file:
        - LICENSE
        - THIRD-PARTY-PROGRAMS
      summary: Selects oneDNN on the {{ dnnl_cpu_runtime }} CPU runtime

about:
  home: https://github.com/uxlfoundation/oneDNN
  license: Apache-2.0
  license_file:
    - LICENSE
    - THIRD-PARTY-PROGRAMS
  summary: oneAPI Deep Neural Network Library (oneDNN)
  description: |
    oneDNN is a library of CPU kernels for deep learning. Each build uses one threading runtime
    and at most one BLAS, both named in its build string, and conflicts with other OpenMP runtimes.

extra:
  feedstock-name: onednn
  recipe-maintainers:
    - conda-forge/onednn
