"""The format-independent model of a recipe, from which both writers produce YAML.

A string in the model may contain `${{ ... }}` expressions that are valid in both formats.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

RecipeFiles = dict[str, str]  # the text of each file, by its path in the recipe directory
HASH_EXPRESSION, BUILD_EXPRESSION = "${{ hash }}", "${{ build }}"


def format_expression(expression: str) -> str:
    """Return `${{ expression }}`."""
    return f"${{{{ {expression} }}}}"


class Verbatim(str):
    """User input, which a builder must not interpret as Jinja or as a selector."""


@dataclass(frozen=True)
class Conditional:
    """List items that apply only under `condition`, a selector that is valid in both formats."""

    condition: str
    items: Sequence[str]


Items = Sequence[str | Conditional]


@dataclass(frozen=True)
class CrossTest:
    """The build platform's test tools, which replace `test_requires` in a cross-build."""

    condition: str
    build_platform: str
    tools: Sequence[str]
    install_script: str  # installs the tools, for a builder that cannot


@dataclass(frozen=True)
class Output:
    """One package of a recipe."""

    name: str
    summary: str
    run: Items = ()
    constrains: Items = ()
    run_exports: Items = ()
    exported_constraints: Items = ()  # become constraints of the packages built against this one
    # In a multi-output recipe, the globs that select this output's files from the shared build.
    include: Items = ()
    exclude: Items = ()
    inherits_run_exports: bool = False  # those of the shared build's requirements
    test_commands: Items = ()
    test_requires: Items = ()
    test_files: Sequence[str] = ()
    cross_test: CrossTest | None = None

    def get_run_exports(self, constraints_key: str) -> object:
        """`constraints_key` is the recipe format's name for weak constraints."""
        if not self.exported_constraints:
            return self.run_exports
        return {"weak": self.run_exports, constraints_key: self.exported_constraints}

    @property
    def native_test_requires(self) -> Items:
        """`test_requires`, with its unconditional items excluded from a cross-build."""
        if not self.cross_test:
            return self.test_requires
        unconditional = [item for item in self.test_requires if isinstance(item, str)]
        conditional = [item for item in self.test_requires if isinstance(item, Conditional)]
        return [Conditional(f"not ({self.cross_test.condition})", unconditional), *conditional]


@dataclass(frozen=True)
class Recipe:
    name: str
    version: str
    build_string: str  # may contain HASH_EXPRESSION and BUILD_EXPRESSION
    outputs: Sequence[Output]
    about: Mapping[str, object]  # with rattler-build's key names
    extra: Mapping[str, object]
    variant_config: Mapping[str, Items] = field(default_factory=dict)
    zip_keys: Sequence[str] = ()  # the keys of `variant_config` that vary together
    build_number: int = 0  # the value of BUILD_EXPRESSION
    index_build_number: str = BUILD_EXPRESSION  # the build number in the channel's index
    context: Mapping[str, str] = field(default_factory=dict)
    source: Mapping[str, object] = field(default_factory=dict)
    skip: str | None = None
    # Solvers prefer a lower rank. A string is the key of `variant_config` that has the value.
    rank: int | str = 0
    env: Mapping[str, str] = field(default_factory=dict)
    passthrough_env: Sequence[str] = ()  # inherited from the caller; the values are never recorded
    build: Items = ()
    host: Items = ()
    ignore_run_exports: Items = ()
    binary_relocation: bool = True
    # Only rattler-build's writer reads these two. See linked_layout.py.
    script_file: str = "build"
    test_files_origin: str = "recipe"

    @property
    def template_variables(self) -> dict[str, object]:
        # Not `build_number`: in a build string, rattler-build binds that to the index's number.
        return {"version": self.version, "build": self.build_number, **self.context}

    @property
    def variant_document(self) -> dict[str, object]:
        """The content of the variant configuration file."""
        return {**self.variant_config, "zip_keys": [self.zip_keys] if self.zip_keys else None}
