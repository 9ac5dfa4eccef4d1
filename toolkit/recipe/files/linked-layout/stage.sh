#!/bin/bash
# The build script of a rattler-build recipe whose other scripts are symbolic links in .files/.
set -euo pipefail

# rattler-build packages $PREFIX/info as metadata, so the stored recipe gets the links' content.
mkdir -p "${PREFIX}/info/recipe"
cp -RL "${RECIPE_DIR}/.files" "${PREFIX}/info/recipe"

# The scripts expect to be in the same directory as recipe.yaml and the patches.
staged_recipe="${SRC_DIR}/${STAGING_DIRECTORY}"
mkdir -p "${staged_recipe}"
cp -RL "${RECIPE_DIR}/.files/." "${RECIPE_DIR}/recipe.yaml" "${staged_recipe}"
[[ ! -d "${RECIPE_DIR}/patches" ]] || cp -RL "${RECIPE_DIR}/patches" "${staged_recipe}"
RECIPE_DIR="${staged_recipe}" bash "${staged_recipe}/build.sh"
