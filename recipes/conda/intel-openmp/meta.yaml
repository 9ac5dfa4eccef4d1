{% set version = "2026.3.1" %}
{% set build = 0 %}

package:
  name: intel-openmp
  version: "{{ version }}"

build:
  skip: true  # [not (linux and x86_64)]
  number: {{ build }}
  script_env:
    - WHEEL_SHA256=f9cffbf3d5c3eef6402699df57195b4e54a5c8735dda1ab9267e1500b64409ab
    - LICENSE_ID=LicenseRef-IntelEndUserLicenseAgreementForDeveloperTools
    - PIP_CONFIG_FILE
    - PIP_INDEX_URL
    - PIP_EXTRA_INDEX_URL
    - PIP_FIND_LINKS
    - PIP_CERT
    - PIP_CLIENT_CERT
    - PIP_PROXY
    - PIP_TRUSTED_HOST
  string: h{{ PKG_HASH }}_{{ build }}
  run_exports:
    - intel-openmp >={{ version }}
  binary_relocation: false

requirements:
  build:
    - python
    - pip
    - unzip
  run:
    - __glibc >=2.17,<3.0.a0
  run_constrained:
    - llvm-openmp <0a0

test:
  commands:
    - grep -q 'Intel(R) OMP version' $PREFIX/lib/libiomp5.so

about:
  home: https://www.intel.com/content/www/us/en/developer/tools/oneapi/overview.html
  license: LicenseRef-IntelEndUserLicenseAgreementForDeveloperTools
  license_file:
    - LICENSE.txt
    - third-party-programs.txt
    - redist.txt
  summary: Intel's OpenMP runtime, libiomp5.so, unchanged from Intel's wheel

extra:
  recipe-maintainers:
    - conda-forge/onednn
