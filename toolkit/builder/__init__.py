"""Run a builder on generated recipes, and collect the packages in an indexed channel."""
