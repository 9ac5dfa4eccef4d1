"""Random operations by conda, micromamba and `install` must give what conda alone gives."""

import random

from helpers.install_samples import read_tree, write_package_with_files
from helpers.sample_channels import (
    create_package,
    create_private_channel,
    index_channel,
    read_installed_records,
)
from toolkit import api
from toolkit.core.errors import InputError
from toolkit.install.pins import get_variant_pins
from toolkit.model.blas import NOBLAS
from toolkit.model.runtimes import GOMP, LIBOMP
from toolkit.model.variant import Variant

VERSIONS = "1", "2", "3"
DEPENDENCIES = {"app": ["base"], "tool": [], "data": [], "plugin": ["base"]}
VARIANTS = {"gnu": Variant(GOMP, NOBLAS), "llvm": Variant(LIBOMP, NOBLAS)}
LOG_SCRIPT = 'echo "{} $PKG_NAME $PKG_VERSION $PKG_BUILDNUM" >> "$PREFIX/scripts.log"\n'
INTEGRATION_SEEDS = range(3)
EXTENDED_SEEDS = range(3, 203)


def create_differential_channels(directory):
    private_channel, public_channel = directory / "private", directory / "public"
    create_package(public_channel, "libgomp")
    # As on conda-forge, libgomp is installed with either runtime.
    create_package(public_channel, "llvm-openmp", depends=["libgomp"])
    create_package(
        public_channel, "_openmp_mutex", "4.5", "20_gnu", build_number=20, depends=["libgomp"]
    )
    create_package(
        public_channel,
        "_openmp_mutex",
        "4.5",
        "7_kmp_llvm",
        build_number=7,
        depends=["llvm-openmp"],
    )
    for name, depends in (DEPENDENCIES | {"base": []}).items():
        for version in VERSIONS:
            paths = f"share/{name}/version", f"lib/{name}.{version}"
            files = dict.fromkeys(paths, version.encode())
            for action in ("post-link", "pre-unlink") if name in ("app", "base", "tool") else ():
                files[f"bin/.{name}-{action}.sh"] = LOG_SCRIPT.format(action).encode()
            metadata = {"subdir": "noarch", "noarch": "generic"} if name == "data" else {}
            channel = private_channel if name == "plugin" else public_channel
            write_package_with_files(channel, name, version, files, depends=depends, **metadata)
    return create_private_channel(private_channel, [GOMP, LIBOMP]), index_channel(public_channel)


class OperationSequence:
    """Applies each operation to `actual` with a random installer, and to `expected` with conda."""

    def __init__(self, seed, directory, channels, conda, micromamba):
        self.random = random.Random(seed)
        self.actual, self.expected = directory / "actual", directory / "expected"
        self.channels, self.conda = channels, conda
        self.installers = {"conda": conda, "micromamba": micromamba}
        self.runtime = None
        self.pinned_versions = {}

    def get_versions(self):
        return {
            name: record["version"]
            for name, record in read_installed_records(self.expected).items()
        }

    def choose_specs(self, count):
        """Each spec changes its package, and has one best solution for every solver."""
        versions, specs = self.get_versions(), []
        for name in self.random.sample(sorted(DEPENDENCIES), count):
            version = self.random.choice(
                [other for other in VERSIONS if other != versions.get(name)]
            )
            templates = ["{}={}", "{}=={}", "{} {}.*"] + ([] if name in versions else ["{}"])
            specs.append(self.random.choice(templates).format(name, version))
        return specs

    def run_other_installer(self):
        installer_name = self.random.choice(sorted(self.installers))
        removable = sorted(self.get_versions().keys() & DEPENDENCIES - self.pinned_versions.keys())
        if removable and self.random.random() < 0.35:
            action, specs = "remove", [self.random.choice(removable)]
        else:
            action = "install" if self.expected.exists() else "create"
            specs = self.choose_specs(self.random.randint(1, 2))
        print(installer_name, action, specs)
        expected = self.conda.run_command(action, self.expected, self.channels, *specs)
        actual = self.installers[installer_name].run_command(
            action, self.actual, self.channels, *specs
        )
        assert bool(actual[0]) == bool(expected[0]), (actual, expected)
        assert self.pinned_versions or not expected[0], expected
        self.consume_script_logs()

    def run_toolkit(self):
        runtime = self.random.choice([self.runtime or "gnu"] * 2 + sorted(VARIANTS))
        specs = self.choose_specs(self.random.randint(0, 2))
        print("toolkit", runtime, specs)
        private_channel, public_channel = map(str, self.channels)
        try:
            settings = {"channel": private_channel, "mirror": public_channel, "omp": runtime}
            api.install(specs, prefix=self.actual, no_proof=True, **settings)
            error = None
        except InputError as raised:
            error = raised
        action = "install" if self.expected.exists() else "create"
        if self.runtime:
            self.set_variant_pins(self.runtime, None)
        onednn = f"onednn=*={VARIANTS[runtime].name}_*"
        exit_code, output = self.conda.run_command(
            action, self.expected, self.channels, onednn, *specs
        )
        assert bool(error) == bool(exit_code), f"{error}\n{output}"
        assert self.pinned_versions or not error, error
        self.runtime = self.runtime if error else runtime
        if self.runtime:
            self.set_variant_pins(None, self.runtime)
        actual_log, expected_log = self.consume_script_logs()
        assert actual_log == expected_log

    def set_variant_pins(self, old_runtime, new_runtime):
        """Make the change to the expected environment's `pinned` that `install` makes."""
        file = self.expected / "conda-meta/pinned"
        old_pins, new_pins = (
            get_variant_pins(VARIANTS[runtime]) if runtime else []
            for runtime in (old_runtime, new_runtime)
        )
        lines = file.read_text().splitlines() if file.exists() else []
        pins = [line for line in lines if line not in old_pins] + new_pins
        file.write_text("".join(f"{pin}\n" for pin in pins))

    def add_pin(self):
        name = self.random.choice(sorted(DEPENDENCIES.keys() - self.pinned_versions.keys()))
        version = self.get_versions().get(name) or self.random.choice(VERSIONS)
        self.pinned_versions[name] = version
        use_condarc = self.random.random() < 0.5
        print("pin", name, version, "in .condarc" if use_condarc else "in pinned")
        for prefix in self.actual, self.expected:
            with (prefix / (".condarc" if use_condarc else "conda-meta/pinned")).open("a") as file:
                if use_condarc:
                    file.write("  - " if file.tell() else "pinned_packages:\n  - ")
                file.write(f"{name} {version}.*\n")

    def consume_script_logs(self):
        files = [prefix / "scripts.log" for prefix in (self.actual, self.expected)]
        logs = [file.read_text() if file.exists() else "" for file in files]
        for file in files:
            file.unlink(missing_ok=True)
        return logs

    def assert_equal_environments(self):
        assert self.conda.read_environment(self.actual) == self.conda.read_environment(
            self.expected
        )
        actual_files, expected_files = (
            {
                path: content
                for path, content in read_tree(prefix).items()
                if content is not None and "conda-meta" not in path
            }
            for prefix in (self.actual, self.expected)
        )
        assert actual_files == expected_files


def check_random_operations(seed, directory, channels, conda, micromamba):
    sequence = OperationSequence(seed, directory, channels, conda, micromamba)
    operations = [sequence.run_toolkit, sequence.run_other_installer]
    operations += sequence.random.choices(operations, k=sequence.random.randint(1, 3))
    sequence.random.shuffle(operations)
    for operation in operations:
        if sequence.expected.exists() and sequence.random.random() < 0.25:
            sequence.add_pin()
        operation()
    sequence.assert_equal_environments()
