import json
import shutil

from helpers.built_packages import find_package
from helpers.guide_runner import GuideRunner

from toolkit.conda import environments, tools


def test_guide_builds_conda_package_and_wheel(context, source_channel, tmp_path):
    subdir = tmp_path / "output/linux-64"
    subdir.mkdir(parents=True)
    for name in "libonednn", "onednn":
        shutil.copy(find_package(source_channel, name, "gomp_noblas"), subdir)
    environments.index_channel(tmp_path / "output")
    guide = GuideRunner(
        "build-on-onednn",
        tmp_path,
        tools.ensure_executable(context, "rattler-build").parent,
        RATTLER_CACHE_DIR=environments.get_rattler_cache_directory(),
    )
    conda_output, wheel_output = guide.run_remaining_steps()
    assert "passed: " in conda_output
    repodata = json.loads((tmp_path / "built/linux-64/repodata.json").read_text())
    (entry,) = repodata["packages.conda"].values()
    assert "libonednn >=3.7.2,<4.0a0 gomp_*" in entry["depends"]
    assert wheel_output.endswith("\n3\n")
