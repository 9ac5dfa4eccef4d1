schema_version: 1

context:
  version: "3.7.2"
  build: 0
  fast_build: "ON"

recipe:
  name: onednn-split
  version: ${{ version }}

source:
  url: https://github.com/uxlfoundation/oneDNN/archive/v${{ version }}.tar.gz
  sha256: 21068e8cd2bf4077916bf31452eab5ac9998e620e1b22630a88f79c334857a5c

build:
  number: ${{ build + ((20 - onednn_rank | default(0) | int) % 20 * 2 + 1) * 1000000 }}
  skip:
    - not (linux and x86_64)

outputs:
  - staging:
      name: onednn-build
    build:
      script:
        file: .files/stage.sh
        env:
          ONEDNN_VARIANT: ${{ onednn_runtime }}_${{ onednn_blas }}
          ONEDNN_VERSION: ${{ version }}
          ONEDNN_BUILD_NUMBER: ${{ build }}
          ONEDNN_FAST_BUILD: ${{ fast_build }}
          STAGING_DIRECTORY: recipe-files
        secrets:
          - CMAKE_C_COMPILER_LAUNCHER
          - CMAKE_CXX_COMPILER_LAUNCHER
          - CCACHE_CONFIGPATH
    requirements:
      build:
        - ${{ compiler('c') }}
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
        - cmake
        - ninja
        - python >=3.10
      host:
        - if: onednn_runtime == "tbb"
          then: tbb-devel
      ignore_run_exports:
        by_name:
          - libstdcxx

  - package:
      name: libonednn
    inherit: onednn-build
    build:
      number: ${{ build + ((20 - onednn_rank | default(0) | int) % 20 * 2 + 1) * 1000000 }}
      skip:
        - not (linux and x86_64)
      string: ${{ onednn_runtime }}_${{ onednn_blas }}_h${{ hash }}_${{ build }}
      variant:
        use_keys:
          - onednn_runtime
          - onednn_blas
          - dnnl_cpu_runtime
          - onednn_rank
          - onednn_spec
        down_prioritize_variant: ${{ onednn_rank }}
      files:
        - lib/libdnnl.so.3*
        - share/doc/dnnl/*
        - share/onednn/records/libonednn/*
        - info/recipe/**
    requirements:
      run_constraints:
        - onednn ==${{ version }} ${{ onednn_runtime }}_${{ onednn_blas }}_*
    tests:
      - script:
          - test -f $PREFIX/lib/libdnnl.so.3
    about:
      summary: oneAPI Deep Neural Network Library (oneDNN), the shared library alone

  - package:
      name: onednn
    inherit:
      from: onednn-build
      run_exports: false
    build:
      number: ${{ build + ((20 - onednn_rank | default(0) | int) % 20 * 2 + 1) * 1000000 }}
      skip:
        - not (linux and x86_64)
      string: ${{ onednn_runtime }}_${{ onednn_blas }}_h${{ hash }}_${{ build }}
      variant:
        use_keys:
          - onednn_runtime
          - onednn_blas
          - dnnl_cpu_runtime
          - onednn_rank
          - onednn_spec
        down_prioritize_variant: ${{ onednn_rank }}
      files:
        include:
          - '**'
        exclude:
          - lib/libdnnl.so.3*
          - share/doc/dnnl/*
          - share/onednn/records/libonednn/*
          - share/onednn/records/onednn-cpu-${{ dnnl_cpu_runtime }}/*
    requirements:
      run:
        - ${{ pin_subpackage('libonednn', exact=True) }}
        - if: onednn_runtime == "tbb"
          then: tbb-devel
      run_exports:
        - libonednn >=${{ version }},<4.0a0 ${{ onednn_runtime }}_*
    tests:
      - script:
          content:
            - python -B $PREFIX/share/onednn/tests/run.py --variant ${{ onednn_runtime }}_${{ onednn_blas }} --glibc ${{ c_stdlib_version }}
          secrets:
            - CMAKE_C_COMPILER_LAUNCHER
            - CMAKE_CXX_COMPILER_LAUNCHER
            - CCACHE_CONFIGPATH
        requirements:
          run:
            - ${{ compiler('c') }}
            - ${{ compiler('cxx') }}
            - ${{ stdlib('c') }}
            - cmake
            - ninja
            - pkg-config
            - python >=3.10
    about:
      summary: oneAPI Deep Neural Network Library (oneDNN)

  - package:
      name: onednn-cpu-${{ dnnl_cpu_runtime }}
    inherit:
      from: onednn-build
      run_exports: false
    build:
      number: ${{ build + ((20 - onednn_rank | default(0) | int) % 20 * 2 + 1) * 1000000 }}
      skip:
        - not (linux and x86_64)
      string: ${{ onednn_runtime }}_${{ onednn_blas }}_h${{ hash }}_${{ build }}
      variant:
        use_keys:
          - onednn_runtime
          - onednn_blas
          - dnnl_cpu_runtime
          - onednn_rank
          - onednn_spec
        down_prioritize_variant: ${{ onednn_rank }}
      files:
        - share/onednn/records/onednn-cpu-${{ dnnl_cpu_runtime }}/*
        - info/recipe/**
    requirements:
      run:
        - ${{ pin_subpackage('onednn', exact=True) }}
      run_exports:
        - libonednn >=${{ version }},<4.0a0 ${{ onednn_runtime }}_*
    tests:
      - script:
          - test -f $PREFIX/include/onednn/dnnl.h
    about:
      summary: Selects oneDNN on the ${{ dnnl_cpu_runtime }} CPU runtime

about:
  homepage: https://github.com/uxlfoundation/oneDNN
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
