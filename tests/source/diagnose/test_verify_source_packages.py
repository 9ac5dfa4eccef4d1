"""`verify` on packages that were compiled from source, which include the BLAS variants."""

from helpers.verify_assertions import assert_channel_passes, assert_consumers_pass


def test_source_channel_passes(source_channel):
    assert_channel_passes(source_channel)


def test_consumers_run_on_the_installed_mklml_variant(source_channel):
    assert_consumers_pass(source_channel, "iomp5_mklml")
