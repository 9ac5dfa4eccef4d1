from helpers.mirrored_build import assert_builder_uses_mirror


def test_rattler_build_gets_pinned_toolchain_from_mirror(
    mirror_server, shared_cache, tmp_path, monkeypatch
):
    assert_builder_uses_mirror("rattler-build", mirror_server, tmp_path, monkeypatch)
