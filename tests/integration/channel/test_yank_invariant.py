"""The yank invariant, with wheels that `toolkit wheel` makes."""

import pytest
from helpers.channel_indexers import list_available_wheels
from helpers.publishing import publish_paths
from helpers.sample_channels import open_channel_store
from helpers.stub_onednn_packages import create_onednn_build
from helpers.yank_model import YankSimulation

from toolkit import api

pytestmark = pytest.mark.usefixtures("shared_cache")


def test_random_commands_match_yank_model(tmp_path, directory_target, conda_index):
    YankSimulation(0, tmp_path, directory_target, conda_index).run(40)


def test_yank_applies_to_later_wheels_in_channel_without_packages(tmp_path):
    """Both wheel sets bundle build 0 of gomp_noblas."""
    paths = create_onednn_build(tmp_path / "built", "gomp_noblas", 0)
    for number in 1, 2:
        sources = [*paths, *create_onednn_build(tmp_path / "built", "gomp_cblas", number)]
        assert api.make_wheels(sources, output=f"wheels-{number}", no_consumers=True).ok
    store = open_channel_store("site")
    publish_paths("site", "wheels-1")
    api.channel_yank("site", "onednn * gomp_noblas_*_0")
    publish_paths("site", "wheels-2")
    projects = {name.partition("-")[0] for name in list_available_wheels(store)}
    assert projects == {"onednn_kit_gomp_cblas", "onednn_kit_devel"}
    with pytest.raises(api.ToolkitError, match="has yanked"):
        publish_paths("site", *paths)
    api.channel_unyank("site", "onednn * gomp_noblas_*_0")
    publish_paths("site", *paths)
    assert len(list_available_wheels(store)) == 8
