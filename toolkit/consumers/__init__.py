"""Install an artifact, then compile and run consumers (test programs) against it."""
