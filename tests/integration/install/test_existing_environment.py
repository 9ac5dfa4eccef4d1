"""What `install` preserves, rejects and repairs in an existing environment."""

import pytest
from helpers.commands import run_command
from helpers.install_samples import read_tree, write_package_with_files
from helpers.sample_channels import (
    create_package,
    create_private_channel,
    create_public_channel,
    index_channel,
    read_installed_records,
)

from toolkit.conda import environments
from toolkit.install import smoke_test
from toolkit.model.blas import NOBLAS
from toolkit.model.runtimes import GOMP, LIBOMP
from toolkit.model.variant import Variant


@pytest.fixture
def release_channel(tmp_path):
    """3.7, 3.7.2 and 3.7.3, and a second build of 3.7.2."""
    channel = tmp_path / "releases"
    for version in "3.7", "3.7.2", "3.7.3":
        create_private_channel(channel, [GOMP, LIBOMP], version)
    for runtime in GOMP, LIBOMP:
        build, pins = f"{runtime.name}_noblas_h0_1", Variant(runtime, NOBLAS).pins
        requirements = {"depends": pins.depends, "constrains": pins.constrains}
        create_package(channel, "libonednn", "3.7.2", build, build_number=1, **requirements)
        library = [f"libonednn 3.7.2 {build}"]
        create_package(channel, "onednn", "3.7.2", build, build_number=1, depends=library)
    return index_channel(channel)


def get_installed_build(prefix):
    file_name = read_installed_records(prefix)["libonednn"]["fn"]
    return file_name.removeprefix("libonednn-").removesuffix(".conda")


@pytest.mark.parametrize(("raw_version", "expected_version"), [("3.7.0", "3.7"), ("3.7", "3.7.3")])
def test_onednn_option_distinguishes_release_from_series(
    installer, release_channel, prefix, raw_version, expected_version
):
    installer(release_channel, "--onednn", raw_version)
    assert read_installed_records(prefix)["onednn"]["version"] == expected_version


def test_missing_first_release_is_not_substituted(installer, private_channel):
    assert "has no onednn 3.7.0" in installer(private_channel, "--onednn=3.7.0", exit_code=2).stderr


@pytest.mark.parametrize("upgrade_arg", ["--onednn=latest", "onednn"])
@pytest.mark.parametrize("name", ["onednn", "libonednn"])
def test_rollback_persists_until_upgrade_is_requested(
    installer, release_channel, prefix, name, upgrade_arg
):
    installer(release_channel)
    installer(release_channel, f"{name}=3.7.2=*_0")
    for spec in "zlib", "libgomp":
        assert "add --onednn latest" in installer(release_channel, spec).stdout
        assert get_installed_build(prefix) == "3.7.2-gomp_noblas_h0_0"
    installer(release_channel, "--omp=llvm")
    installer(release_channel)
    assert get_installed_build(prefix) == "3.7.2-libomp_noblas_h0_0"
    installer(release_channel, upgrade_arg)
    installer(create_private_channel(release_channel, [LIBOMP], "3.8"))
    assert get_installed_build(prefix) == "3.8-libomp_noblas_h0_0"


def test_requested_version_persists_until_config_changes_it(
    installer, release_channel, prefix, tmp_path
):
    installer(release_channel, "--onednn=3.7.2")
    installer(release_channel, "pytorch")
    assert get_installed_build(prefix) == "3.7.2-libomp_noblas_h0_1"
    (tmp_path / "toolkit.toml").write_text('onednn = "3.7.3"')
    installer(release_channel)
    assert get_installed_build(prefix) == "3.7.3-libomp_noblas_h0_0"


def test_explicitly_installed_runtime_is_preserved(installer, private_channel, prefix):
    installer(private_channel, "llvm-openmp")
    expected_tree = read_tree(prefix)
    assert (
        "You installed llvm-openmp by name"
        in installer(private_channel, "--omp=gnu", exit_code=2).stderr
    )
    assert read_tree(prefix) == expected_tree
    with (prefix / "conda-meta/history").open("a") as history:
        history.write("# remove specs: ['llvm-openmp']")
    installer(private_channel, "--omp=gnu")
    assert "llvm-openmp" not in read_installed_records(prefix)


def test_history_of_other_installer_is_parsed(
    installer, private_channel, stub_conda_forge, prefix, context
):
    environments.create_environment(context, prefix, ["llvm-openmp", "onednn"], [stub_conda_forge])
    (prefix / "conda-meta/history").write_bytes(
        b"\xef\xbb\xbf==> 2026-01-01 00:00:00 <==\r\n# cmd: micromamba \xff\r\n"
        b'# update specs: ["conda-forge::llvm-openmp", "onednn=9.0", "uninstalled", "bad[["]\r\n'
        b"# update specs: [not a list]\r\n"
    )
    assert installer(private_channel, "--json").json["variant"] == "libomp_noblas"


def test_version_constraint_persists_until_package_is_named_again(installer, tmp_path, prefix):
    channel = create_private_channel(tmp_path / "c")
    create_package(channel, "zipper", depends=["zlib >=2"])
    installer(index_channel(channel), "zlib<2")
    assert "You previously requested zlib <2" in installer(channel, "zipper", exit_code=2).stderr
    installer(channel, "zipper", "zlib")
    assert read_installed_records(prefix)["zlib"]["version"] == "2.0"


@pytest.mark.parametrize("marker", ["", '{"message": "ask Ana"}'])
def test_frozen_environment_is_rejected(installer, private_channel, prefix, marker):
    installer(private_channel)
    (prefix / "conda-meta/frozen").write_text(marker)
    expected_tree = read_tree(prefix)
    output = installer(private_channel, "zlib", exit_code=2).stderr
    assert "is frozen" in output
    assert ("ask Ana" in output) == bool(marker)
    installer(private_channel, "zlib", "--dry-run")
    assert read_tree(prefix) == expected_tree


def test_note_reports_limit_from_channel_onednn(installer, private_channel, tmp_path):
    mirror = create_public_channel(tmp_path / "mirror")
    create_package(mirror, "pytorch", "2.8", depends=["_openmp_mutex"])
    create_package(mirror, "libtorch", "3.0", depends=["onednn >=9"])
    create_package(mirror, "pytorch", "3.0", depends=["libtorch"])
    args = "--mirror", index_channel(mirror), "--dry-run"
    expected_note = "the channel's oneDNN limits pytorch to 2.14: pytorch 3.0 requires onednn >=9."
    assert expected_note in installer(private_channel, *args, "pytorch").stdout
    output = installer(private_channel, *args, "--omp=gnu", "pytorch").stdout
    assert expected_note in output
    assert "limits no package" not in output
    assert (
        "oneDNN excludes pytorch"
        in installer(private_channel, *args, "pytorch>=3", exit_code=2).stderr
    )


@pytest.mark.parametrize("name", ["libonednn", "libgomp"])
def test_missing_files_of_onednn_and_dependencies_are_restored(
    installer, private_channel, prefix, name
):
    installer(private_channel, "zlib")
    (prefix / f"share/{name}.txt").unlink()
    (prefix / "share/zlib.txt").unlink()  # as pip does when it replaces a package
    assert f"{name} has missing files" in installer(private_channel).stdout
    assert (prefix / f"share/{name}.txt").exists()
    assert not (prefix / "share/zlib.txt").exists()


def test_shared_files_and_file_type_changes_are_handled(installer, tmp_path, prefix):
    channel = create_private_channel(tmp_path / "c")
    write_package_with_files(channel, "other", "1", {"share/both": b"other"})
    old_files = {"share/both": b"app", "a/x": b"", "b": "a", "old/module.py": b""}
    write_package_with_files(channel, "app", "1", old_files)
    write_package_with_files(
        channel, "app", "2", {"a": "b", "b/x": b"", "bin/app": b"/placeholder/bin"}
    )
    installer(index_channel(channel), "other")
    installer(channel, "app=1")
    (prefix / "old/__pycache__").mkdir()
    (prefix / "old/__pycache__/module.cpython-312.pyc").touch()
    (prefix / "a/user").touch()
    expected_tree = read_tree(prefix)
    assert "a is a directory, expected a file" in installer(channel, "app=2", exit_code=2).stderr
    assert read_tree(prefix) == expected_tree
    (prefix / "a/user").unlink()
    installer(channel, "app=2")
    contents = read_tree(prefix)
    assert (contents["share/both"], contents["a"], contents["b/x"]) == (b"other", "b", b"")
    assert contents["bin/app"] == f"{prefix}/bin".encode()
    assert "old" not in contents


def test_smoke_test_process_inherits_no_secrets(
    installer, private_channel, prefix, monkeypatch, tmp_path, context
):
    installer(private_channel)
    (prefix / "lib").mkdir()
    (tmp_path / "probe.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n"
        "__attribute__((constructor)) static void probe(void) {\n"
        '  fputs(getenv("UPLOAD_KEY") ? "key is set" : "key is unset", stderr); exit(1);\n}\n'
    )
    run_command("cc", "-shared", "-fPIC", tmp_path / "probe.c", "-o", prefix / "lib/libdnnl.so")
    monkeypatch.setenv("UPLOAD_KEY", "injected")
    assert smoke_test.run_smoke_test(context, prefix, Variant(GOMP, NOBLAS)).call.failure.endswith(
        "key is unset"
    )
