"""How `build --like` compares packages, within one recipe revision and across revisions."""

from helpers.build_comparison import compare_with_original, compare_with_revision_1
from helpers.built_packages import find_package

from toolkit.model.variant import RECIPE_REVISION


def test_changed_recipe_is_reported_without_failure(prebuilt_channel, tmp_path):
    result = compare_with_revision_1(prebuilt_channel, tmp_path, "lib/libdnnl.so.3.*")
    assert (result.same_spec, result.same, len(result.compared)) == (False, False, 2)
    assert result.differences == [f"the recipe was changed from revision 1 to {RECIPE_REVISION}"]


def test_current_revision_is_compared_byte_for_byte(prebuilt_channel):
    path = find_package(prebuilt_channel, "onednn", "gomp_noblas")
    assert compare_with_original(path, [path]).same_bytes


def test_changed_header_fails_comparison(prebuilt_channel, tmp_path):
    result = compare_with_revision_1(prebuilt_channel, tmp_path, "include/dnnl.h")
    assert (result.same_spec, result.same) == (True, False)
    assert result.differences[0].endswith("differs in include/dnnl.h")
