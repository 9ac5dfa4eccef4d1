"""The profiles of the oneDNN recipe. Each converts a build plan to a `Recipe`."""
