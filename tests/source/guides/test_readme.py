import json

from helpers.commands import PROJECT_ROOT, run_command, run_toolkit
from helpers.guide_runner import extract_code_blocks, parse_toolkit_commands

from toolkit.consumers.post_build import create_compiler_env


def test_readme_workflow_produces_usable_environment(
    context, source_channel, onednn_source, tmp_path
):
    """`source_channel` fills the compile cache."""
    directory = tmp_path / "my prójects"
    directory.mkdir()
    (directory / "toolkit.toml").write_text(f"source = {json.dumps(str(onednn_source))}\r\n")
    scripts = extract_code_blocks((PROJECT_ROOT / "README.md").read_text(), "sh")
    (workflow,) = (script for script in scripts if "toolkit publish" in script)
    results = [run_toolkit(*args, cwd=directory) for args in parse_toolkit_commands(workflow)]
    assert "3.7.2 omp (gnu)" in results[-1].stdout

    prefix, source_path, executable = directory / "env", tmp_path / "main.c", tmp_path / "main"
    source_path.write_text("#include <mkldnn.h>\nint main() { return !mkldnn_version(); }")
    flags = f"-I{prefix}/include/mkldnn", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmkldnn"
    run_command(create_compiler_env(context)["CC"], source_path, *flags, "-o", executable)
    run_command(executable)
