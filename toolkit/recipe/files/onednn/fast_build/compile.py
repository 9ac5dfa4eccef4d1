"""A compiler launcher that compiles a unity file's members separately if the unity file fails.

Usage: compile.py SOURCE_ROOT COMPILER COMMAND...
"""

import re
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path


def get_flag_value(flag: str, command: Sequence[str]) -> str:
    return command[command.index(flag) + 1]


def compile_unit(source_root: str, compiler: str, command: Sequence[str]) -> int:
    """Run `command`, which compiles a unity file, and return the exit code."""
    unit_path, output_path, depfile = (get_flag_value(f, command) for f in ("-c", "-o", "-MF"))
    members = re.findall(r'^#include "(.*\.cpp)"$', Path(unit_path).read_text("latin-1"), re.M)
    if len(members) == 1:
        return subprocess.call(command)
    result = subprocess.run(command, stderr=subprocess.PIPE)
    if result.returncode == 0:
        sys.stderr.buffer.write(result.stderr)
        return 0
    print(f"{Path(unit_path).name} does not compile; compiling its {len(members)} files separately")
    object_paths = [f"{output_path}.{index}.o" for index in range(len(members))]
    for member, object_path in zip(members, object_paths, strict=True):
        replacements = {unit_path: f"{source_root}/{member}", depfile: f"{object_path}.d"}
        member_command = [replacements.get(argument, argument) for argument in command]
        member_command[command.index("-o") + 1] = object_path
        if exit_code := subprocess.call(member_command):
            return exit_code
    Path(depfile).write_bytes(b"".join(Path(f"{path}.d").read_bytes() for path in object_paths))
    return subprocess.call([compiler, "-r", "-nostdlib", "-o", output_path, *object_paths])


def main(source_root: str, compiler: str, *command: str) -> int:
    input_path, start_time = Path(get_flag_value("-c", command)), time.monotonic()
    if input_path.parent.name != "units":
        return subprocess.call(command)
    exit_code = compile_unit(source_root, compiler, command)
    if exit_code == 0:  # `toolkit build` parses this line to estimate the remaining time
        seconds = time.monotonic() - start_time
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
        print(f"Compiled {input_path.name} in {seconds:.1f} s and {megabytes} MB")
    return exit_code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
