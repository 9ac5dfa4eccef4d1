"""Arguments and inputs that are rejected before any tool runs."""

import pytest
from helpers.commands import run_toolkit
from helpers.feedstocks import run_init

from toolkit.feedstock.private_channel import PrivateChannel


@pytest.mark.parametrize(
    ("channel_url", "expected_target"),
    [
        ("S3://bucket/onednn", "s3://bucket/onednn"),
        ("https://prefix.dev/team", "prefix+https://prefix.dev/team"),
    ],
)
def test_upload_target_is_inferred_from_channel(channel_url, expected_target):
    assert PrivateChannel.from_flags(channel_url, None).upload_target == expected_target
    assert PrivateChannel.from_flags(channel_url, "s3://other").upload_target == "s3://other"


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        ([], "needs a maintainer"),
        (["--maintainer={{ 1 }}"], "GitHub user"),
        (["--maintainer=a", "--format=both"], "one format"),
        (["--maintainer=a", "--platform=osx"], "invalid value 'osx'"),
        (["--maintainer=a", "--to=s3://b"], "--channel"),
        (["--maintainer=a", "--channel=https://prefix.invalid/get/team"], "Add --to"),
        (["--maintainer=a", "--channel=quetz+https://host.invalid/c"], "Name the service in --to"),
        (["--maintainer=a", "--channel=https://me:hunter2@host.invalid/c"], "credentials"),
        (["--maintainer=a", "--channel=https://host.invalid/t/hunter2/c"], "credentials"),
        (["--maintainer=a", "--channel=https://host.invalid/${{ x }}"], "%XX"),
    ],
)
def test_init_with_invalid_argument_creates_no_directory(args, expected_message, tmp_path):
    stderr = run_init(tmp_path / "new", *args, exit_code=2).stderr
    assert expected_message in stderr
    assert "hunter2" not in stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("gen-recipe --threading=sycl --profile=full", "only the conda-forge profile"),
        ("gen-recipe --threading=sycl --cmake-arg=-DDNNL_GPU_RUNTIME=NONE", "GPU_VENDOR=GENERIC"),
        ("gen-recipe --threading=sycl --cmake-arg=-DDNNL_GPU_VENDOR=generik", "mean 'GENERIC'"),
        (
            "gen-recipe --threading=sycl --cmake-arg=-DDNNL_GPU_VENDOR=generic"
            " --cmake-arg=-DONEDNN_BUILD_GRAPH=ON",
            "needs Intel's GPU kernels",
        ),
        ("gen-recipe --threading=sycl --glibc=2.17", "requires glibc 2.28"),
        ("gen-recipe --threading=sycl --prebuilt", "cannot be combined with --prebuilt"),
        ("gen-recipe --profile=conda-forge --blas=cblas", "cannot build libomp_cblas"),
        ("gen-recipe --fast-build --no-fast-build", "Keep one"),
        ("feedstock init f --maintainer=a --channel=s3://b/c --profile=conda-forge", "private"),
        ("feedstock init f --maintainer=a --threading=sycl --profile=full", "cannot build sycl"),
    ],
)
def test_option_that_profile_does_not_support_is_rejected(command, expected_message, tmp_path):
    assert expected_message in run_toolkit(*command.split(), cwd=tmp_path, exit_code=2).stderr
    assert not list(tmp_path.iterdir())
