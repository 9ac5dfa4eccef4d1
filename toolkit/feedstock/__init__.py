"""Create, update and lint conda-forge feedstocks. conda-smithy runs as a subprocess."""
