"""Run a real builder against a mirror that requires credentials and has a private CA."""

from helpers.http_servers import SECRET, serve_responses
from helpers.network_setup import write_file, write_netrc
from toolkit.builder.builders import BUILDERS, BuilderInvocation
from toolkit.builder.toolchain import write_pinned_channel
from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.core import process
from toolkit.core.context import Context

_RECIPE = """\
package: {name: probe, version: '1'}
build: {script: 'grep zlib-1.0 $PREFIX/share/zlib.txt && ls $PREFIX/share/libgomp.txt'}
requirements: {host: [zlib, libgomp]}
"""


def assert_builder_uses_mirror(builder_name, mirror_server, directory, monkeypatch):
    """The builder must get a pinned package from the mirror, and see neither its URL nor secret."""
    builder = BUILDERS[builder_name]
    executable = builder.find_executable(Context())
    monkeypatch.setenv("TOOLKIT_CACHE_DIR", str(directory / "cache"))
    write_netrc(directory / "home")
    recipe_name = "meta.yaml" if builder_name == "conda-build" else "recipe.yaml"
    write_file(directory / "recipe" / recipe_name, _RECIPE)
    with serve_responses(lambda request: (403, {}, b"")) as proxy_url, Context() as context:
        monkeypatch.setenv("http_proxy", proxy_url)
        monkeypatch.setenv("https_proxy", proxy_url)
        write_file(
            directory / "home/.condarc",
            f"channel_alias: {mirror_server.tls_url}/basic\n"
            f"ssl_verify: {mirror_server.ca_certificate}\n"
            f"proxy_servers: {{http: '{proxy_url}', 'https://127.0.0.1': false}}",
        )
        write_pinned_channel(context, directory / "pinned", [("zlib", "1.0", "0")], "linux-64")
        channels = [(directory / "pinned").as_uri(), CONDA_FORGE]
        invocation = BuilderInvocation(directory / "recipe", directory / "out", channels, {})
        command, env = builder.create_command(context, executable, invocation)
        result = process.run_command(context, command, env=env)
    log = result.stdout + result.stderr
    assert "zlib-1.0-0" in log
    assert SECRET not in log + str(command) + str(env)
    assert mirror_server.tls_url not in log
