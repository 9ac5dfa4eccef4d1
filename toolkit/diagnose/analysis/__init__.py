"""What an input contains and what the loader would load. No module here creates a finding."""
