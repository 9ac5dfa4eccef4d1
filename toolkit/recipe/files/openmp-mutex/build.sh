#!/bin/bash
set -euo pipefail

# Binaries built by gcc load libgomp.so.1, and Intel's runtime implements the same ABI.
ln -s libiomp5.so "${PREFIX}/lib/libgomp.so.1"
install -D -m 644 "${RECIPE_DIR}/sbom.json" "${PREFIX}/share/onednn/records/${PKG_NAME}/sbom.cdx.json"
