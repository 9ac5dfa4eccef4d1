"""Assertions on `verify` that run on both the prebuilt and the source-built packages."""

from helpers.built_packages import find_package
from toolkit.diagnose.verify import verify


def assert_channel_passes(channel):
    reports = verify([channel], consumers=False)
    findings = [finding for report in reports for finding in report.findings]
    assert [finding for finding in findings if finding.severity != "note"] == []
    families = {onednn.openmp for report in reports for onednn in report.onednn}
    assert families >= {"gnu", "intel", "llvm"}


def assert_consumers_pass(channel, variant):
    (report,) = verify([find_package(channel, "onednn", variant)])
    assert report.findings == ()
    assert {"install", "layout-dnnl", "layout-onednn", "layout-mkldnn"} < set(report.checks)
