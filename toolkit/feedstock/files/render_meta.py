"""Usage: render_meta.py RECIPE PINNING MAX_VARIANTS PLATFORM...

This script runs on conda-build's Python, and prints a JSON object. `documents` has the platform,
variant and content of each rendering, and `undefined_names` the variables that had no value. After
a failure there is only `error`. For a recipe.yaml, the variants are only counted.

`conda_build.api.render` would fetch a git source and parse each variant dozens of times, so this
calls the lower-level functions.
"""

import contextlib
import json
import math
import os
import re
import sys
from functools import partial
from pathlib import Path

import jinja2.sandbox
import yaml
from conda_build import jinja_context, metadata, variants
from conda_build.config import Config
from conda_build.utils import ensure_list
from rattler_build_conda_compat.conditional_list import visit_conditional_list

RECIPE_PATH, PINNING_PATH, MAX_VARIANTS = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
PLATFORMS = sys.argv[4:]
VARIANT_PATH = RECIPE_PATH.with_name("conda_build_config.yaml")
RESERVED_KEYS = {"zip_keys", "extend_keys", *variants.DEFAULT_VARIANTS["extend_keys"]}
RECIPE_TEXT = RECIPE_PATH.read_text()
SCRIPTS = [path.read_text(errors="replace") for path in RECIPE_PATH.parent.glob("*.sh")]
TOKENS = set(re.findall(r"\w+", " ".join([RECIPE_TEXT, RECIPE_TEXT.replace("-", "_"), *SCRIPTS])))
documents, defined_names, undefined_names = [], set(), set()


def record_undefined_selector(error):
    undefined_names.add(error.name)
    return error.name


def format_pin(_recipe, name, *_, exact=False, **__):
    return f"{name} <exact>" if exact else name  # EXACT_PIN in parsing/outputs.py


def get_matrix_keys(variant_config, used_keys):
    """Return the keys that multiply the variants. Exit if there would be too many variants."""
    zip_keys = variant_config.get("zip_keys") or []
    zipped_groups = [set(group) & variant_config.keys() for group in zip_keys]
    single_groups = [{key} for key in variant_config.keys() - set().union(*zipped_groups)]
    groups = [group for group in zipped_groups + single_groups if group & used_keys - RESERVED_KEYS]
    sizes = (len(ensure_list(variant_config[min(group)])) or 1 for group in groups)
    if math.prod(sizes) > MAX_VARIANTS:
        sys.exit(f"it exceeds the limit of {MAX_VARIANTS} variants.")
    return set().union(*groups)


def validate_rattler_variant_count(config):
    namespace, variant_config = metadata.get_selectors(config), {}
    evaluate = partial(metadata.eval_selector, namespace=namespace, variants_in_place=False)
    with contextlib.suppress(Exception):  # rattler-build reports an invalid file later
        if VARIANT_PATH.is_file():
            # At the end of a line, rattler-build reads `[a, b]` as a list, and conda-build as a
            # selector. An empty comment after it makes them agree.
            text = re.sub(r"(?m)^([^#\n]*\]) *$", r"\1 #", VARIANT_PATH.read_text())
            selected_text = metadata.select_lines(text, namespace, False)
            variant_config |= yaml.load(selected_text, yaml.BaseLoader) or {}
        if (path := RECIPE_PATH.with_name("variants.yaml")).is_file():
            for key, values in yaml.load(path.read_text(), yaml.BaseLoader).items():
                variant_config[key] = [*visit_conditional_list(values, evaluate)]
        get_matrix_keys(variant_config, TOKENS)


def render_variants(config):
    directory = str(RECIPE_PATH.parent)
    variant_config, configs_by_file = variants.get_package_combined_spec(directory, config)
    defined_names.update(variant_config)
    all_keys = tuple(variant_config)
    used_keys = TOKENS.intersection(configs_by_file.get(str(VARIANT_PATH), ()))
    for in_selectors in True, False:
        used_keys |= variants.find_used_variables_in_text(all_keys, RECIPE_TEXT, in_selectors)
    for key in set(all_keys) - get_matrix_keys(variant_config, used_keys) - RESERVED_KEYS:
        if isinstance(variant_config[key], list):
            variant_config[key] = variant_config[key][:1]
    used_keys |= variant_config.keys() & {"c_stdlib_version", "cxx_compiler_version"}
    matrix = [
        variant | {"target_platform": config.subdir}
        for variant in variants.explode_variants(variant_config)
    ]
    recipe = metadata.MetaData(directory, config=config, variant=matrix[0])
    for variant in matrix:
        recipe.config.variant, recipe.meta = variant, {}
        recipe.parse_again(permit_undefined_jinja=True, allow_no_other_outputs=True)
        undefined_names.update(recipe.undefined_jinja_vars)
        used_values = {key: str(variant.get(key)) for key in used_keys}
        documents.append((config.subdir, used_values, recipe.meta))


def patch_conda_build():
    jinja2.Environment = jinja2.sandbox.SandboxedEnvironment  # the recipe is untrusted
    # The version of a pin would require a solve.
    jinja_context.pin_subpackage = jinja_context.pin_compatible = format_pin
    metadata.parseNameNotFound = record_undefined_selector
    # Record an undefined variable in an `if` too, and not only one that is printed.
    jinja_context.UndefinedNeverFail.__bool__ = jinja_context.UndefinedNeverFail.__nonzero__


def process_platform(platform):
    os.environ["BUILD_PLATFORM"] = platform  # conda-smithy sets it for the global pinning
    system, _, arch = platform.partition("-")
    config = Config(
        platform=system, arch=arch, exclusive_config_files=[PINNING_PATH], verbose=False
    )
    config.variant = {}
    if RECIPE_PATH.name == "meta.yaml":
        render_variants(config)
    else:
        validate_rattler_variant_count(config)


def describe_error(error):
    cause = error.__context__  # conda-build replaces a parser's error with a less specific one
    if isinstance(cause, yaml.YAMLError):
        return f"it is not valid YAML: {cause}"
    if isinstance(cause, jinja2.TemplateSyntaxError):
        return f"near line {cause.lineno}: {cause.message}"
    return str(error)


def render_platforms():
    for platform in PLATFORMS:
        try:
            process_platform(platform)
        except (Exception, SystemExit) as error:  # a recipe can make conda-build raise anything
            return {"error": f"for {platform}: {describe_error(error)}"}
    return {"documents": documents, "undefined_names": sorted(undefined_names - defined_names)}


if __name__ == "__main__":
    patch_conda_build()
    sys.stdout = sys.stderr
    print(json.dumps(render_platforms(), default=str), file=sys.__stdout__)
