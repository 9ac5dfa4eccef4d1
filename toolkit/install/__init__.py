"""Install oneDNN from a private channel, pin its variant, and run a smoke test."""
