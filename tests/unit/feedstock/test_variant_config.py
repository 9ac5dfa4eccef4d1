from toolkit.feedstock.migration.variant_config import merge_custom_blocks

OLD_TEXT = """\
c_stdlib_version:
- 2.17  # [linux]
# Needs it.
- 12.0  # [osx]
zip_keys:
- [a, b]
a: [1]
"""


def test_new_glibc_preserves_minimum_macos_version():
    generated_text = 'c_stdlib_version:\n  - "2.28"  # [linux]\n'
    merged_text = merge_custom_blocks(generated_text, OLD_TEXT, preserve_glibc=False)
    assert merged_text == f"{generated_text}  - 12.0  # [osx]\n"
