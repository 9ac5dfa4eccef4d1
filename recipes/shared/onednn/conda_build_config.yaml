onednn_runtime:
  - gomp
  - gomp
  - gomp
  - iomp5
  - iomp5
  - iomp5
  - libomp
  - libomp
  - libomp
onednn_blas:
  - noblas
  - cblas
  - mklml
  - noblas
  - cblas
  - mklml
  - noblas
  - cblas
  - mkl
dnnl_cpu_runtime:
  - omp
  - omp
  - omp
  - omp
  - omp
  - omp
  - omp
  - omp
  - omp
onednn_rank:
  - "0"
  - "1"
  - "2"
  - "2"
  - "3"
  - "4"
  - "1"
  - "2"
  - "3"
onednn_spec:
  - sba63fc53d86398c9r2
  - sba63fc53d86398c9r2
  - sba63fc53d86398c9r2
  - sba63fc53d86398c9r2
  - sba63fc53d86398c9r2
  - sba63fc53d86398c9r2
  - sba63fc53d86398c9r2
  - sba63fc53d86398c9r2
  - sba63fc53d86398c9r2
c_compiler:
  - gcc
cxx_compiler:
  - gxx
c_compiler_version:
  - "14"
cxx_compiler_version:
  - "14"
c_stdlib:
  - sysroot
c_stdlib_version:
  - "2.17"
libcblas:
  - 3.9.* *netlib
mkl_devel:
  - "2025"
zip_keys:
  -
      - onednn_runtime
      - onednn_blas
      - dnnl_cpu_runtime
      - onednn_rank
      - onednn_spec
