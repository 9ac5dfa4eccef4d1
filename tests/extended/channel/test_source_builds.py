"""Publishing and installing variants that are compiled from source."""

import pytest
from helpers.channel_clients import publish_openmp_variants
from helpers.commands import run_toolkit
from helpers.publishing import find_onednn_packages

pytestmark = pytest.mark.usefixtures("shared_cache")


def test_install_selects_libomp_for_pytorch(source_channel):
    publish_openmp_variants(source_channel, "channel")
    args = "install", "--channel", "channel", "--prefix", "env", "--dry-run", "pytorch"
    assert run_toolkit(*args, "--json").json["variant"] == "libomp_noblas"
    assert "libomp_noblas works" in run_toolkit(*args, "--omp=gnu", exit_code=2).stderr


def test_variant_is_published_with_consumer_tests(source_channel):
    paths = find_onednn_packages(source_channel, "iomp5_mklml")
    reports = run_toolkit("publish", *paths, "--to", "channel", "--json").json["verify"]
    assert len(reports[-1]["checks"]) > len(reports[0]["checks"])
    args = "--channel", "channel", "--blas=mklml", "--prefix", "env", "--json"
    assert run_toolkit("install", *args).json["variant"] == "iomp5_mklml"
