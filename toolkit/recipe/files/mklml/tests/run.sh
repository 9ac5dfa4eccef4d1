#!/bin/bash
# Usage: run.sh FLAVOR RUNTIME
set -euo pipefail

MKLROOT="${PREFIX}/opt/mklml"
${CC} tests/gemm.c -I"${MKLROOT}/include" -L"${MKLROOT}/lib" -Wl,-rpath,"${MKLROOT}/lib" -l"mklml_$1" -o gemm
./gemm

needed="$(${READELF} -d "${MKLROOT}/lib/libmklml_$1.so" | grep -Eo 'lib(gomp|iomp5|omp)\.so' | tr '\n' ' ')"
if [[ "${needed}" != "lib$2.so " ]]; then
  echo "FAILED mklml: libmklml_$1.so links the OpenMP runtimes ${needed}, expected only lib$2.so"
  exit 1
fi
