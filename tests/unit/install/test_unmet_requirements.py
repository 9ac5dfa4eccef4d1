"""`install` names the variant or the release that the newest version of a package requires."""

import pytest
from helpers.sample_channels import (
    create_package,
    create_private_channel,
    create_public_channel,
    index_channel,
)

from toolkit.model.runtimes import GOMP

SELECTOR = "onednn-cpu-threadpool"


@pytest.mark.parametrize(
    ("depends", "expected"),
    [
        ([SELECTOR, "onednn >=3"], "Publish threadpool_noblas of a release >=3, from toolkit"),
        ([SELECTOR, "onednn >=8"], "of a release >=8, from toolkit build --threading=threadpool"),
        (["onednn * threadpool_*"], "Publish threadpool_noblas, from"),
        (["wrapper"], "Publish threadpool_noblas, from"),
        (["onednn * omp_*"], "requires onednn * omp_*. No variant provides that."),
        (["onednn >=8"], "Any variant can provide that: publish such a release"),
        (["_openmp_mutex * *_llvm"], "libomp_noblas is compatible, but is not published"),
    ],
)
def test_note_names_what_to_publish(installer, tmp_path, depends, expected):
    mirror = tmp_path / "mirror"
    for build in "threadpool_0", "omp_0":
        create_package(mirror, "onednn", "8.0", build)
    create_package(mirror, SELECTOR, "8.0", "threadpool_0", depends=["onednn 8.0 threadpool_0"])
    create_package(mirror, "wrapper", depends=[SELECTOR])
    create_package(mirror, "app", "1.0")
    create_package(mirror, "app", "2.0", depends=depends)
    private_channel = index_channel(create_private_channel(tmp_path / "private", [GOMP]))
    result = installer(
        private_channel, "--mirror", create_public_channel(mirror), "--dry-run", "--json", "app"
    )
    assert expected in " ".join(result.json["notes"])
