"""A parser for PE, the binary format of Windows."""
