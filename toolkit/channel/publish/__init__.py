"""`toolkit publish`: collect files, verify them, and add them to a target."""
