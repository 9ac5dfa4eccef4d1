"""The checks that `verify` adds to those of `doctor`. `registries.py` lists the stages."""
