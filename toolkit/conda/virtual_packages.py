"""The virtual packages of a solve: the host's, with conda's overrides."""

import os
from collections.abc import Mapping

import rattler
from rattler import GenericVirtualPackage, PackageName, Version
from rattler.exceptions import InvalidVersionError

from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.network.client_config import get_client_config

OVERRIDABLE_NAMES = ("archspec", "cuda", "glibc", "linux")
_ARCHITECTURE_INDEPENDENT_NAMES = ("unix", "linux", "glibc")


def get_virtual_package_overrides(context: Context) -> dict[str, str]:
    """Return conda's `override_virtual_packages`, overridden in turn by `CONDA_OVERRIDE_*`."""
    setting = get_client_config(context).conda.get("override_virtual_packages", {})
    configured_values = {name.removeprefix("__"): value for name, value in setting.items()}
    overrides = {}
    for name in OVERRIDABLE_NAMES:
        value = os.environ.get(f"CONDA_OVERRIDE_{name.upper()}", configured_values.get(name))
        if value is not None:
            overrides[name] = value.strip()
    return overrides


def get_virtual_packages(
    overrides: Mapping[str, str], *, is_native: bool
) -> list[GenericVirtualPackage]:
    """Return the host's virtual packages, with `overrides` applied.

    Unless `is_native`, they are for another architecture with the host's kernel and glibc.
    An empty override removes its package, except that `__linux` then has version 0.
    """
    packages = {}
    for host_package in rattler.VirtualPackage.detect():
        package = host_package.into_generic()
        name = package.name.normalized.removeprefix("__")
        if is_native or name in _ARCHITECTURE_INDEPENDENT_NAMES:
            packages[name] = package
    for name, value in overrides.items():
        packages.pop(name, None)
        if value or name == "linux":
            packages[name] = _create_virtual_package(name, value or "0")
    return list(packages.values())


def _create_virtual_package(name: str, value: str) -> GenericVirtualPackage:
    version, build = ("1", value) if name == "archspec" else (value, "0")
    if name == "linux":
        version = version.partition("-")[0]  # as in 6.1.0-18-amd64
    try:
        return GenericVirtualPackage(
            PackageName(f"__{name}"), Version(version), rattler.BuildString(build)
        )
    except (InvalidVersionError, ValueError):
        raise InputError(
            f"CONDA_OVERRIDE_{name.upper()}, or {name} under conda's override_virtual_packages, "
            f"is {value!r}, expected a {'microarchitecture' if name == 'archspec' else 'version'}."
        ) from None
