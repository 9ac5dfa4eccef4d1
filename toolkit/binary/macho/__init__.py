"""A parser for Mach-O, the binary format of macOS."""
