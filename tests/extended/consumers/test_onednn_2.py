"""An optimized build of the 2.x series."""

import re

from helpers.built_packages import create_environment, find_package
from helpers.commands import run_command, run_toolkit
from helpers.onednn_sources import extract_source

from toolkit.consumers.post_build import create_compiler_env


def test_publish_indexes_2x_and_3x_in_one_channel(onednn_2_channel, source_channel, tmp_path):
    channels = onednn_2_channel, source_channel
    package_paths = [find_package(channel, "onednn", "gomp_noblas") for channel in channels]
    for path in package_paths:
        run_toolkit("wheel", path, "-o", tmp_path / "wheels")
    site = tmp_path / "site"
    run_toolkit("publish", *package_paths, tmp_path / "wheels", "--no-consumers", "--to", site)
    for requested_version, expected_version in ("2.6", "2.6.3"), ("latest", "3.7.2"):
        args = "install", "--channel", site, f"--onednn={requested_version}"
        result = run_toolkit(*args, "-p", tmp_path / "env", "--json").json
        assert result["proof"]["call"]["version"] == expected_version
        pip_command = run_toolkit(*args, "--print=pip").stdout
        assert f"onednn_kit_gomp_noblas-{expected_version}-" in pip_command


def test_upstream_examples_run_with_mkldnn_names(
    context, onednn_2_channel, onednn_2_source, tmp_path
):
    prefix = create_environment(tmp_path / "env", onednn_2_channel, "onednn=*=gomp_noblas_*")
    directory = tmp_path / "examples"
    directory.mkdir()
    for path in (extract_source(onednn_2_source) / "examples").rglob("*.[ch]*"):
        if not re.match("gpu_|sycl_|cross_engine", path.name):
            text = path.read_text().replace("oneapi/dnnl/", "")
            text = text.replace("dnnl", "mkldnn").replace("DNNL", "MKLDNN")
            (directory / path.name).write_text(text)
    sources = sorted([*directory.glob("*.c"), *directory.glob("*.cpp")])
    assert len(sources) > 30
    flags = "-w", f"-I{prefix}/include/mkldnn", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"
    for source in sources:
        compiler = create_compiler_env(context)["CC" if source.suffix == ".c" else "CXX"]
        run_command(compiler, source, *flags, "-lmkldnn", "-lm", "-o", directory / "example")
        run_command(directory / "example")
