from helpers.netrc_oracle import assert_netrc_matches_curl


def test_generated_netrc_gives_same_header_as_curl(shared_cache, tmp_path):
    assert_netrc_matches_curl(tmp_path / "home", file_count=3000)
