"""The guide to migrating conda-forge's feedstock works as written."""

from helpers.feedstocks import create_conda_forge_feedstock
from helpers.guide_runner import GuideRunner


def test_conda_forge_guide_migrates_and_commits(conda_forge_recipe, tmp_path):
    root = create_conda_forge_feedstock(conda_forge_recipe, tmp_path / "onednn-feedstock")
    dry_run_output, init_output, _ = GuideRunner("conda-forge", tmp_path).run_remaining_steps()
    assert "now depend on `_openmp_mutex * *_llvm`" in " ".join(dry_run_output.split())
    assert "octocat" in (root / "recipe/recipe.yaml").read_text()
    assert "\ncommit " in init_output
