"""What `feedstock init` preserves from an existing recipe, and what it reports as changed."""
