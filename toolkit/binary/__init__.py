"""Parsers that extract metadata from ELF, Mach-O and PE libraries and executables."""
