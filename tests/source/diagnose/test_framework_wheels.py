"""`doctor` and `verify` on framework wheels, whose download is too large for the lower tiers."""

import pytest
from helpers.labeled_wheels import assert_report_matches_labels, download_wheel
from helpers.stub_artifacts import get_severities

from toolkit.diagnose.verify import verify


@pytest.mark.parametrize(
    "requirement",
    [
        "torch==2.13.0+cpu",
        "mxnet-mkl==1.5.1.post0",
        "mxnet==1.6.0",
        "mxnet==1.7.0.post1",
        "mxnet==1.7.0.post2",
    ],
)
def test_wheel_report_matches_labels(requirement):
    assert_report_matches_labels(requirement)


def test_mxnet_release_without_headers_fails_comparison():
    without_headers, with_headers = (
        download_wheel(f"mxnet==1.7.0.post{number}") for number in (1, 2)
    )
    (report,) = verify([without_headers], against=with_headers, consumers=False)
    expected_severities = {"headers-missing": "error", "headers-removed": "error"}
    assert get_severities(report).items() >= expected_severities.items()
