"""ccache's configuration for a build. It is a private file, since a URL may contain a password."""

from pathlib import Path

from toolkit.conda import tools
from toolkit.core.cache import get_cache_directory
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.location import Location

_DISABLED = "none"
_REMOTE_SCHEMES = ("redis", "redis+unix", "http")
_MAX_CACHE_SIZE = "10G"


def validate_compile_cache(compile_cache: str | None) -> None:
    location = Location(compile_cache or "")
    if location.is_url and location.scheme not in _REMOTE_SCHEMES:
        raise InputError(
            f"--compile-cache has the scheme {location.scheme}://, which ccache does not support. "
            f"Expected a redis:// or http:// URL, a directory, or '{_DISABLED}'."
        )


def create_launcher_env(
    context: Context, compile_cache: str | None, work_directory: Path
) -> dict[str, str]:
    """Return the variables that make a recipe compile through ccache, or none if it is disabled.

    `compile_cache` is the value of --compile-cache. The configuration goes in `work_directory`.
    """
    if compile_cache and compile_cache.lower() == _DISABLED:
        return {}
    config = {"max_size": _MAX_CACHE_SIZE, "cache_dir": str(get_cache_directory("ccache"))}
    location = Location(compile_cache or "")
    if location.is_url:
        # ccache ignores the password in the usual form redis://:password@host.
        address = location.get_raw_value().partition("://")[2].removeprefix(":")
        # With reshare, objects that are only in the local cache are uploaded too.
        config |= {"remote_storage": f"{location.scheme}://{address}", "reshare": "true"}
    elif compile_cache:
        cache_directory = location.to_path(strict=False)
        cache_directory.mkdir(parents=True, exist_ok=True)
        config["cache_dir"] = str(cache_directory)
    config_path = work_directory / "ccache.conf"
    config_path.touch(mode=0o600)
    config_path.write_text(
        "".join(f"{key} = {value.replace('$', '$$')}\n" for key, value in config.items())
    )
    ccache = str(tools.ensure_executable(context, "ccache"))
    return {
        "CCACHE_CONFIGPATH": str(config_path),
        "CMAKE_C_COMPILER_LAUNCHER": ccache,
        "CMAKE_CXX_COMPILER_LAUNCHER": ccache,
    }
