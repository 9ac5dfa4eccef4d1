"""`toolkit headers` for a release that no channel has a package of."""

from helpers.commands import run_command

from toolkit import api
from toolkit.artifacts.source import read_release
from toolkit.consumers.post_build import create_compiler_env
from toolkit.install import headers
from toolkit.model.command_settings import SourceSettings

TEST_SOURCE = """
#include <dnnl.h>
#include <dnnl_version.h>
_Static_assert(DNNL_VERSION_MINOR == 7 && DNNL_VERSION_PATCH == 2, "version");
_Static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP && BUILD_PRIMITIVE_ALL, "configuration");
"""


def test_headers_are_copied_from_source_archive(
    onednn_source, shared_cache, stub_conda_forge, tmp_path, monkeypatch, context
):
    release = read_release(context, SourceSettings(source=str(onednn_source)))
    monkeypatch.setattr(headers, "get_upstream_release", {"3.7.2": release}.get)
    env = create_compiler_env(context)
    result = api.headers("3.7.2", output=tmp_path / "include", mirror=str(stub_conda_forge))
    assert result.package == onednn_source.name
    (tmp_path / "main.c").write_text(TEST_SOURCE)
    run_command(env["CC"], "-c", "-Iinclude", "main.c", cwd=tmp_path, env=env)
