"""The commands that resolve findings, and their combination into one script."""
