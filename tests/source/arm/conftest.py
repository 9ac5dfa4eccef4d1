from helpers.arm import stub_build, stub_source, two_platform_site

__all__ = ["stub_build", "stub_source", "two_platform_site"]
