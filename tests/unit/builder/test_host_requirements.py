"""What a builder needs from its recipe and its environment."""

from toolkit import api
from toolkit.conda.tools import get_subprocess_env
from toolkit.core.cache import get_cache_directory


def test_macos_recipe_gives_clang_omp_header(tmp_path):
    api.generate(platform="osx-arm64", format="rattler", output=tmp_path)
    (recipe,) = tmp_path.glob("rattler/*/recipe.yaml")
    assert "- llvm-openmp\n      host:" in recipe.read_text()


def test_only_cached_tools_override_dont_write_bytecode(context, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    cached_executable = get_cache_directory("tools") / "x/bin/conda-build"
    assert "PYTHONDONTWRITEBYTECODE" not in get_subprocess_env(context, cached_executable)
    assert "PYTHONDONTWRITEBYTECODE" in get_subprocess_env(context, tmp_path / "bin/conda-build")
