from helpers.distribution import NEWEST_PYTHON, assert_base_install_works, build_distributions


def test_wheel_works_on_newest_python(context, tmp_path):
    wheel_path = build_distributions(tmp_path / "dist")["wheel"]
    assert_base_install_works(context, wheel_path, NEWEST_PYTHON, tmp_path)
