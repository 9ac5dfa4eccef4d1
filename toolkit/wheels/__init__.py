"""Convert built conda packages to wheels, with a pip extra for each runtime and BLAS."""
