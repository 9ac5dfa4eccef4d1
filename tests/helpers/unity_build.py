"""Configure oneDNN's real source with the recipe's CMake hook, and compile nothing."""

import json
import shutil

from helpers.commands import PROJECT_ROOT, run_command
from helpers.onednn_sources import extract_source
from toolkit.consumers.post_build import create_compiler_env

RECIPE_DIRECTORY = PROJECT_ROOT / "recipes/conda/onednn"


class SourceTree:
    """A writable copy of the source in `directory/source`, which builds in `directory/build`."""

    def __init__(self, context, archive, directory):
        self.source_directory, self.build_directory = directory / "source", directory / "build"
        self.env = create_compiler_env(context)
        self.env |= {"ONEDNN_VARIANT": "gomp_noblas", "ONEDNN_FAST_BUILD": "ON"}
        shutil.copytree(extract_source(archive), self.source_directory)

    def configure(self, recipe_directory=RECIPE_DIRECTORY):
        shutil.rmtree(self.build_directory, ignore_errors=True)
        flags = ["-GNinja", "-S", self.source_directory, "-B", self.build_directory]
        flags += [f"-DCMAKE_PROJECT_oneDNN_INCLUDE={recipe_directory}/cmake/variant.cmake"]
        run_command("cmake", *flags, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", env=self.env)
        return self.read_compile_commands()

    def read_compile_commands(self):
        """Return the entries of compile_commands.json for the library's C++ files."""
        entries = json.loads((self.build_directory / "compile_commands.json").read_text())
        return [
            entry
            for entry in entries
            if entry["file"].endswith(".cpp") and "benchdnn" not in entry["output"]
        ]
