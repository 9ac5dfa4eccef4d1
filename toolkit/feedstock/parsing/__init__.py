"""Read a recipe of either format: its literal fields, and its rendered outputs."""
