onednn_runtime:
  - tbb
  - threadpool
  - seq
onednn_blas:
  - noblas
  - noblas
  - noblas
dnnl_cpu_runtime:
  - tbb
  - threadpool
  - seq
onednn_rank:
  - "5"
  - "6"
  - "7"
onednn_spec:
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
tbb_devel:
  - "2022"
zip_keys:
  -
      - onednn_runtime
      - onednn_blas
      - dnnl_cpu_runtime
      - onednn_rank
      - onednn_spec
