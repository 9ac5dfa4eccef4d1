import pytest

from toolkit.model.build_string import BuildString, format_build_pattern


@pytest.mark.parametrize(
    ("text", "prefix", "hash_text", "number", "is_prebuilt"),
    [
        ("gomp_noblas_h13f5cb1_0", "gomp_noblas", "13f5cb1", 0, False),
        ("iomp5_noblas_h42f8faa_prebuilt_12", "iomp5_noblas", "42f8faa", 12, True),
        ("gomp_h4b468b1_3", "gomp", "4b468b1", 3, False),
        ("h9087c05_1", "", "9087c05", 1, False),
    ],
)
def test_build_string_round_trips(text, prefix, hash_text, number, is_prebuilt):
    parsed = BuildString(text)
    assert (parsed.prefix, parsed.number, parsed.is_prebuilt) == (prefix, number, is_prebuilt)
    assert str(BuildString.from_parts(prefix, hash_text, number, prebuilt=is_prebuilt)) == text


def test_build_string_names_runtime_and_variant():
    parsed = BuildString("libomp_mkl_haa3c1af_0")
    assert (parsed.runtime_name, parsed.variant_name) == ("libomp", "libomp_mkl")


@pytest.mark.parametrize("text", ["", "2_gnu", "x_" + "9" * 5000], ids=len)
def test_third_party_build_string_has_number_zero(text):
    assert (BuildString(text).prefix, BuildString(text).number) == (text, 0)


def test_prefix_matches_only_complete_tokens():
    assert format_build_pattern("gomp_mkl") == "gomp_mkl_*"
    assert BuildString("gomp_mkl_h0_0").has_prefix("gomp_mkl")
    assert not BuildString("gomp_mklml_h0_0").has_prefix("gomp_mkl")
