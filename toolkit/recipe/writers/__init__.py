"""Serialize a `Recipe` in each builder's format."""
