"""Infrastructure that imports no other part of the toolkit."""
