from helpers.patched_build import patched_channel, readme_patch

__all__ = ["patched_channel", "readme_patch"]
