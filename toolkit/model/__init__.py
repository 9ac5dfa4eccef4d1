"""Settings, variants, releases and build specs. The only I/O is reading small text files."""
