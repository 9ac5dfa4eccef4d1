"""Variant selection, installation and pinning, on packages with real pins and no library."""

import shutil

import pytest
from helpers.commands import run_toolkit
from helpers.http_servers import serve_responses
from helpers.sample_channels import (
    create_directory_snapshot,
    create_package,
    create_private_channel,
    create_public_channel,
    index_channel,
    read_installed_records,
)

from toolkit.conda import environments
from toolkit.core.context import Context
from toolkit.model.runtimes import GOMP, IOMP5


def create_file_handler(directory, requested_paths):
    def handle_request(request):
        requested_paths.append(request.path)
        file = directory / request.path.lstrip("/")
        return (200, {}, file.read_bytes()) if file.is_file() else (404, {}, b"")

    return handle_request


def test_default_variant_is_gomp_from_private_channel(installer, private_channel, prefix):
    assert installer(private_channel, "zlib", "--json").json["variant"] == "gomp_noblas"
    records = read_installed_records(prefix)
    assert records["onednn"]["version"] == "3.7.2"
    assert records["libonednn"]["url"].startswith(private_channel.as_uri())
    assert (prefix / "share/libonednn.txt").read_text() == "libonednn-3.7.2-gomp_noblas_h0_0"
    assert records["zlib"]["version"] == "2.0"
    assert (prefix / "conda-meta/pinned").read_text().splitlines() == [
        "onednn * gomp_noblas_*",
        "libonednn * gomp_noblas_*",
        "_openmp_mutex * *_gnu",
        "llvm-openmp <0a0",
        "intel-openmp <0a0",
        "mkl <0a0",
        "pytorch >=2.7",
        "pytorch-cpu >=2.7",
        "libtorch >=2.7",
    ]


@pytest.mark.parametrize(("spec", "newest_version"), [("pytorch", "2.14"), ("solver", "2.0")])
def test_implicit_runtime_permits_newest_versions(
    installer, private_channel, prefix, spec, newest_version
):
    output = installer(private_channel, spec).stdout
    assert f"selected libomp_noblas: gomp_noblas uses the gnu OpenMP runtime, but {spec}" in output
    assert read_installed_records(prefix)[spec]["version"] == newest_version


def test_explicit_runtime_reports_limited_packages(installer, private_channel, prefix):
    output = installer(private_channel, "--omp=GNU", "solver").stdout
    assert "limits solver to 1.0 (2.0 is available). --omp=llvm limits no package" in output
    assert read_installed_records(prefix)["solver"]["version"] == "1.0"


def test_conflict_error_names_runtimes_and_compatible_variant(installer, private_channel, prefix):
    output = installer(private_channel, "--omp=intel", "pytorch", exit_code=2).stderr
    assert "uses the intel OpenMP runtime, but pytorch requires the llvm runtime" in output
    assert "libomp_noblas works: use --omp=llvm" in output
    assert not prefix.exists()


def test_conflict_error_names_unpublished_variant(installer, tmp_path):
    output = installer(
        create_private_channel(tmp_path / "c", [GOMP]), "pytorch", exit_code=2
    ).stderr
    assert "libomp_noblas is compatible, but is not published" in output


def test_unknown_package_is_not_reported_as_runtime_conflict(installer, private_channel):
    output = installer(private_channel, "nonexistent", exit_code=2).stderr
    assert "unsatisfiable with any oneDNN variant" in output
    assert "nonexistent" in output


@pytest.mark.parametrize(
    ("missing_name", "omp"), [("onednn", "gnu"), ("libonednn", "gnu"), ("intel-openmp", "intel")]
)
def test_public_package_never_replaces_missing_private_package(
    installer, tmp_path, prefix, missing_name, omp
):
    channel = create_private_channel(tmp_path / "c", [GOMP, IOMP5])
    for file in channel.glob(f"linux-64/{missing_name}-*"):
        file.unlink()
    output = installer(index_channel(channel), f"--omp={omp}", exit_code=2).stderr
    assert f"has no {missing_name}" in output
    assert not prefix.exists()


def test_missing_variant_or_version_error_lists_published_ones(installer, private_channel):
    assert (
        "It has 3.7.2: gomp_noblas (--omp=gnu)"
        in installer(private_channel, "--blas=mkl", exit_code=2).stderr
    )
    assert "has no onednn 3.9" in installer(private_channel, "--onednn=3.9", exit_code=2).stderr


def test_existing_packages_and_pins_are_preserved(
    installer, private_channel, stub_conda_forge, prefix
):
    environments.create_environment(Context(), prefix, ["zlib 1.0.*", "onednn"], [stub_conda_forge])
    (prefix / "conda-meta/pinned").write_bytes(b"\xef\xbb\xbf# user\r\n\r\n solver <2 \r\n")
    installer(private_channel, "solver")
    versions = {name: record["version"] for name, record in read_installed_records(prefix).items()}
    assert versions.items() >= {"zlib": "1.0", "solver": "1.0", "onednn": "3.7.2"}.items()
    installer(private_channel, "--omp=intel")
    assert {"zlib", "solver", "intel-openmp"} <= read_installed_records(prefix).keys()
    pins = (prefix / "conda-meta/pinned").read_text()
    assert pins.startswith("# user\n\n solver <2 \nonednn * iomp5_noblas_*\n")
    assert "gnu" not in pins


def test_public_build_with_same_file_name_is_replaced(
    installer, private_channel, stub_conda_forge, prefix
):
    environments.create_environment(Context(), prefix, ["libonednn 3.7.2.*"], [stub_conda_forge])
    assert (prefix / "share/libonednn.txt").read_text().endswith("public")
    installer(private_channel)
    assert not (prefix / "share/libonednn.txt").read_text().endswith("public")


def test_private_noarch_package_is_relinked_for_new_python(installer, tmp_path, prefix):
    channel = create_private_channel(tmp_path / "c")
    create_package(channel, "pure", subdir="noarch", noarch="python", depends=["python"])
    for version in "3.11.0", "3.12.0":
        create_package(channel, "python", version)
    index_channel(channel)
    with serve_responses(create_file_handler(channel, [])) as url:
        installer(url, "pure", "python=3.11")
        assert installer(url, "zlib", "--json").json["removed"] == []
        shutil.rmtree(tmp_path / "cache")
        (channel / "noarch/pure-1.0-0.conda").rename(tmp_path / "backup")
        expected_snapshot = create_directory_snapshot(prefix)
        assert "404 Not Found" in installer(url, "python=3.12", exit_code=4).stderr
        assert create_directory_snapshot(prefix) == expected_snapshot
        (tmp_path / "backup").rename(channel / "noarch/pure-1.0-0.conda")
        installer(url, "python=3.12")
    assert read_installed_records(prefix)["python"]["version"] == "3.12.0"
    assert "pure" in read_installed_records(prefix)


def test_second_install_preserves_variant_and_upgrades_onednn(installer, tmp_path, prefix):
    channel = create_private_channel(tmp_path / "c")
    installer(channel, "--omp=intel")
    assert installer(channel, "--json").json["added"] == []
    installer(create_private_channel(channel, version="3.8.0"), "zlib")
    assert (
        read_installed_records(prefix)["libonednn"]["fn"]
        == "libonednn-3.8.0-iomp5_noblas_h0_0.conda"
    )


def test_installed_package_determines_runtime_and_is_not_downgraded(
    installer, private_channel, stub_conda_forge, prefix
):
    environments.create_environment(Context(), prefix, ["solver"], [stub_conda_forge])
    expected_snapshot = create_directory_snapshot(prefix)
    assert (
        "solver requires the llvm runtime"
        in installer(private_channel, "--omp=gnu", exit_code=2).stderr
    )
    installer(private_channel, "--dry-run")
    assert create_directory_snapshot(prefix) == expected_snapshot
    assert installer(private_channel, "--json").json["variant"] == "libomp_noblas"


def test_missing_public_package_changes_nothing(installer, private_channel, tmp_path, prefix):
    mirror = create_public_channel(tmp_path / "mirror")
    (mirror / "linux-64/llvm-openmp-1.0-0.conda").unlink()
    installer(private_channel, "--mirror", mirror, "--omp=llvm", exit_code=4)
    assert not prefix.exists()
    installer(private_channel, "--mirror", mirror)
    expected_snapshot = create_directory_snapshot(prefix)
    assert (
        "llvm-openmp"
        in installer(private_channel, "--mirror", mirror, "--omp=llvm", exit_code=4).stderr
    )
    assert create_directory_snapshot(prefix) == expected_snapshot


def test_corrupt_public_package_is_not_installed(installer, private_channel, tmp_path, prefix):
    mirror = create_public_channel(tmp_path / "mirror")
    create_package(mirror, "libgomp", data=b"changed")
    prefix.mkdir()
    with serve_responses(create_file_handler(mirror, [])) as url:
        assert "libgomp" in installer(private_channel, "--mirror", url, exit_code=4).stderr
    assert not list(prefix.iterdir())


def test_recent_public_index_is_reused_until_solve_fails(installer, private_channel, tmp_path):
    mirror, requested_paths = create_public_channel(tmp_path / "mirror"), []
    with serve_responses(create_file_handler(mirror, requested_paths)) as url:
        installer(private_channel, "--mirror", url, "--dry-run")
        requested_paths.clear()
        installer(private_channel, "--mirror", url, "--dry-run", "zlib")
        assert not requested_paths
        create_package(mirror, "brand-new")
        index_channel(mirror)
        assert (
            "brand-new"
            in installer(private_channel, "--mirror", url, "--dry-run", "brand-new").stdout
        )


def test_smoke_test_fails_without_library(private_channel, stub_conda_forge, prefix):
    result = run_toolkit(
        "install",
        "--channel",
        private_channel,
        "--mirror",
        stub_conda_forge,
        "--prefix",
        prefix,
        exit_code=1,
    )
    assert "Smoke test failed: calling oneDNN failed" in result.stdout


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        (["--omp=gnu,intel"], "--omp is gnu,intel, expected one value"),
        (["--all"], "does not take"),
        (["--omp=gnu", "--blas=mkl"], "is not supported on"),
        (["zlib[["], "not a conda spec"),
        ([""], "not a conda spec"),
        (["z" * 2000], "over the limit"),
        (["ftp:///channel::zlib"], "names a channel that install does not read"),
        (["--channel=ftp:///x"], "has the scheme ftp://, expected"),
        (["--print=pip", "zlib"], "conda names"),
        (["--print=pip", "--omp=llvm"], "has no wheel"),
        (["--channel=nowhere"], "is not a conda channel"),
    ],
)
def test_invalid_argument_is_rejected(installer, private_channel, prefix, args, expected_message):
    assert expected_message in installer(private_channel, *args, exit_code=2).stderr
    assert not prefix.exists()


def test_nonempty_directory_is_rejected(installer, private_channel, prefix):
    prefix.mkdir()
    (prefix / "thesis.tex").touch()
    assert (
        "neither a conda environment nor an empty directory"
        in installer(private_channel, exit_code=2).stderr
    )


def test_invalid_index_error_names_its_url(installer, private_channel, tmp_path):
    channel = shutil.copytree(private_channel, tmp_path / "c")
    (channel / "linux-64/repodata.json").write_text("<html>Sign in</html>")
    assert "linux-64/repodata.json is not a conda index" in installer(channel, exit_code=2).stderr


def test_written_pins_do_not_contradict_installed_package(installer, tmp_path):
    channel = tmp_path / "site"
    create_package(channel, "onednn", "3.7.2", "gomp_noblas_h0_0")  # it has no constraints
    create_package(channel, "libtorch", "2.6")
    installer(index_channel(channel), "libtorch")
    pins = (tmp_path / "env/conda-meta/pinned").read_text().splitlines()
    assert "pytorch >=2.7" in pins
    assert "libtorch >=2.7" not in pins
