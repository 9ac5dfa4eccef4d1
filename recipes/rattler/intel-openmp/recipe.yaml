schema_version: 1

context:
  version: "2026.3.1"
  build: 0

package:
  name: intel-openmp
  version: ${{ version }}

build:
  number: ${{ build }}
  skip:
    - not (linux and x86_64)
  string: h${{ hash }}_${{ build }}
  script:
    file: .files/stage.sh
    env:
      WHEEL_SHA256: f9cffbf3d5c3eef6402699df57195b4e54a5c8735dda1ab9267e1500b64409ab
      LICENSE_ID: LicenseRef-IntelEndUserLicenseAgreementForDeveloperTools
      STAGING_DIRECTORY: "."
    secrets:
      - PIP_CONFIG_FILE
      - PIP_INDEX_URL
      - PIP_EXTRA_INDEX_URL
      - PIP_FIND_LINKS
      - PIP_CERT
      - PIP_CLIENT_CERT
      - PIP_PROXY
      - PIP_TRUSTED_HOST
  dynamic_linking:
    binary_relocation: false

requirements:
  build:
    - python
    - pip
    - unzip
  run:
    - __glibc >=2.17,<3.0.a0
  run_constraints:
    - llvm-openmp <0a0
  run_exports:
    - intel-openmp >=${{ version }}

tests:
  - script:
      - grep -q 'Intel(R) OMP version' $PREFIX/lib/libiomp5.so

about:
  homepage: https://www.intel.com/content/www/us/en/developer/tools/oneapi/overview.html
  license: LicenseRef-IntelEndUserLicenseAgreementForDeveloperTools
  license_file:
    - LICENSE.txt
    - third-party-programs.txt
    - redist.txt
  summary: Intel's OpenMP runtime, libiomp5.so, unchanged from Intel's wheel

extra:
  recipe-maintainers:
    - conda-forge/onednn
