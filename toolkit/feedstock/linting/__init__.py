"""The checks of `toolkit feedstock lint`."""
