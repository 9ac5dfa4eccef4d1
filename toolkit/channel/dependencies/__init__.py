"""Find the packages and wheels of a channel that depend on a build, or that bundle it."""
