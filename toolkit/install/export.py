"""Write an install request as a file for conda or pixi.

The file contains no credentials, and does not let a public package replace a private one.
"""

import contextlib
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass

from toolkit.conda.errors import UnsatisfiableError
from toolkit.conda.public_channel import CONDA_FORGE, CONDA_FORGE_URL, get_channel_config
from toolkit.conda.records import MatchSpec, RepoDataRecord, create_package_record
from toolkit.conda.virtual_packages import get_virtual_package_overrides, get_virtual_packages
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.location import expand_variables, strip_credentials
from toolkit.core.results import Result
from toolkit.install.environment import InstalledEnvironment
from toolkit.install.pins import read_configured_pins
from toolkit.install.private_channel import PrivateChannel, require_sha256
from toolkit.install.request import InstallRequest
from toolkit.install.solver import ChannelSolver, Solution, collect_dependencies
from toolkit.install.variant_selection import select_variant
from toolkit.model.packages import RUNTIME_PACKAGES
from toolkit.model.platforms import PLATFORMS
from toolkit.model.variant import ONEDNN_PACKAGE
from toolkit.network.client_config import get_client_config

_ENVIRONMENT_NAME = "onednn"
# For each virtual package, its key under [system-requirements] and the version that pixi assumes.
_PIXI_BASELINE = {
    "__glibc": ("libc", "2.28"),
    "__linux": ("linux", "4.18"),
    "__cuda": ("cuda", None),
}


@dataclass(frozen=True)
class ExportResult(Result):
    format: str
    text: str


def export_environment(
    context: Context, file_format: str, request: InstallRequest, solver: ChannelSolver
) -> ExportResult:
    """Return the `environment.yml` or `pixi.toml` of a new environment that satisfies `request`."""
    pins = read_configured_pins(context)
    selection = select_variant(request, solver, InstalledEnvironment(pins=pins))
    for note in selection.notes:
        progress.log_notice(note)
    explicit_names = {*request.package_names, *(pin.name.normalized for pin in pins)}
    records = _select_records_to_pin(solver, selection.solution, explicit_names)
    if file_format == "pixi.toml":
        text = _format_pixi_toml(context, solver, records, selection.solution)
    else:
        text = _format_environment_yml(context, solver, records)
    return ExportResult(file_format, text)


def _select_records_to_pin(
    solver: ChannelSolver, solution: Solution, explicit_names: set[str]
) -> list[RepoDataRecord]:
    """Return the private packages, `explicit_names`, and the dependencies that they restrict.

    Without strict priority, a solver could select a newer version of such a dependency, and with it
    a public package that has a private package's name.
    """
    channel = solver.private_channel
    names = {name for name, record in solution.items() if channel.contains(record)}
    names |= solution.keys() & explicit_names
    unpinned_specs = [MatchSpec(name) for name in solution.keys() - names - RUNTIME_PACKAGES]
    with contextlib.suppress(UnsatisfiableError):
        public_solution = solver.solve(unpinned_specs, public_first=True)
        shadowed_names = set(filter(channel.list_records, public_solution.keys() - names))
        if shadowed_names:
            names |= {
                name
                for name in solution.keys() & public_solution
                if shadowed_names & collect_dependencies([name], public_solution)
            }
    sorted_names = sorted(names, key=lambda name: (name != ONEDNN_PACKAGE, name))
    return [solution[name] for name in sorted_names]


def _format_environment_yml(
    context: Context, solver: ChannelSolver, records: list[RepoDataRecord]
) -> str:
    """The file cannot request strict priority, so a hash binds each package to its archive.

    Do not use `URL::name`: conda drops the host, and requests that path from its public host.
    """
    from ruamel.yaml import YAML

    conda_forge_urls = get_channel_config(context).resolve_channel(CONDA_FORGE)
    public_channel = _format_public_channel(context, solver, conda_forge_urls)
    document = {
        "name": _ENVIRONMENT_NAME,
        "channels": [solver.private_channel.url, public_channel],
        "dependencies": [_format_exact_spec(record, solver.private_channel) for record in records],
    }
    yaml, output = YAML(), io.StringIO()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 4096
    yaml.dump(document, output)
    return output.getvalue().rstrip()


def _format_exact_spec(record: RepoDataRecord, private_channel: PrivateChannel) -> str:
    if private_channel.contains(record):
        require_sha256(record)
    spec = f"{record.name.normalized}=={record.version}={record.build}"
    return f"{spec}[sha256={record.sha256.hex()}]" if record.sha256 else spec


def _format_pixi_toml(
    context: Context, solver: ChannelSolver, records: list[RepoDataRecord], solution: Solution
) -> str:
    private_channel = solver.private_channel
    mirrored_urls = get_client_config(context).pixi.get("mirrors", {})
    is_mirrored = any(
        f"{CONDA_FORGE_URL}/".startswith(f"{url.rstrip('/')}/") for url in mirrored_urls
    )
    conda_forge_urls = [solver.public_channel_name] if is_mirrored else []
    public_channel = _format_public_channel(context, solver, conda_forge_urls)
    lines = [
        "[workspace]",
        f"name = {_to_toml(_ENVIRONMENT_NAME)}",
        f"channels = {_to_toml([private_channel.url, public_channel])}",
        f"platforms = {_to_toml([solver.platform])}",
        'channel-priority = "strict"',
    ]
    if requirements := _get_system_requirements(context, solver.platform, solution):
        lines += ["", "[system-requirements]"]
        lines += [f"{key} = {_to_toml(version)}" for key, version in requirements.items()]
    lines += ["", "[dependencies]"]
    for record in records:
        name = record.name.normalized
        table = {"version": f"=={record.version}", "build": str(record.build)}
        if private_channel.list_records(name):
            is_private = private_channel.contains(record)
            table["channel"] = private_channel.url if is_private else public_channel
        fields = ", ".join(f"{key} = {_to_toml(value)}" for key, value in table.items())
        lines.append(f"{_to_toml(name)} = {{ {fields} }}")
    return "\n".join(lines)


def _format_public_channel(
    context: Context, solver: ChannelSolver, conda_forge_urls: Sequence[str]
) -> str:
    """Return `conda-forge` if the other tool would find the mirror by that name, or else its URL.

    `conda_forge_urls` are the URLs that the other tool's settings resolve that name to.
    """
    channel_name = solver.public_channel_name
    if context.mirror:
        return channel_name
    normalized_urls = {
        strip_credentials(expand_variables(url)).rstrip("/").lower() for url in conda_forge_urls
    }
    return CONDA_FORGE if channel_name.lower() in normalized_urls else channel_name


def _get_system_requirements(context: Context, platform: str, solution: Solution) -> dict[str, str]:
    """pixi solves for its own baseline host, so declare what `solution` requires beyond that."""
    virtual_specs = [
        MatchSpec(dependency)
        for record in solution.values()
        for dependency in record.depends
        if dependency.startswith("__")
    ]
    overrides = get_virtual_package_overrides(context)
    requirements = {}
    for package in get_virtual_packages(overrides, is_native=PLATFORMS[platform].is_host):
        name = package.name.normalized
        if name in _PIXI_BASELINE:
            key, version = _PIXI_BASELINE[name]
            baseline_record = version and create_package_record(name, version, "0", 0, platform)
            specs = (spec for spec in virtual_specs if spec.name.normalized == name)
            if not all(baseline_record and spec.matches(baseline_record) for spec in specs):
                requirements[key] = str(package.version)
    return requirements


def _to_toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's strings and arrays are valid TOML
