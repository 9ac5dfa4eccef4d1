"""The channel's copies of conda-forge's mutex builds."""

from helpers.commands import run_toolkit
from helpers.http_servers import serve_responses
from helpers.sample_channels import (
    create_mutex_packages,
    create_package,
    create_public_channel,
    index_channel,
    list_indexed_keys,
    open_channel_store,
)

from toolkit import api


def test_publish_adds_new_conda_forge_mutex_builds(tmp_path):
    def publish_with_mirror(source, target, mirror):
        return run_toolkit("publish", source, "--to", target, "--mirror", mirror)

    mirror = create_public_channel(tmp_path / "mirror")
    app_path = create_package(tmp_path / "new", "app")
    create_mutex_packages(tmp_path / "built")
    publish_with_mirror("built", "live", mirror)
    mutex_path = create_package(mirror, "_openmp_mutex", "4.5", "21_gnu", build_number=21)
    index_channel(mirror)
    with serve_responses(lambda request: (403, {}, b"")) as failing_mirror:
        assert "were not refreshed" in publish_with_mirror(app_path, "live", failing_mirror).stderr
    (timestamp_path,) = (tmp_path / "cache/indexed").iterdir()
    timestamp_path.unlink()  # the cached index expires, as it would after 20 minutes
    publish_with_mirror(app_path, "live", mirror)
    store, mutex_key = open_channel_store("live"), f"linux-64/{mutex_path.name}"
    assert store.read(mutex_key) == mutex_path.read_bytes()
    assert mutex_key in list_indexed_keys(store)
    api.channel_yank("live", "_openmp_mutex * 21_gnu")
    assert "Nothing new" in publish_with_mirror(app_path, "live", mirror).stdout
    publish_with_mirror(app_path, "without-mutex", mirror)
    assert len(list_indexed_keys(open_channel_store("without-mutex"))) == 1
