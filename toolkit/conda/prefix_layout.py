"""Paths inside a conda environment, relative to its prefix. This module imports nothing."""

METADATA_DIRECTORY = "conda-meta"
HISTORY_PATH = f"{METADATA_DIRECTORY}/history"
PINNED_PATH = f"{METADATA_DIRECTORY}/pinned"

# py-rattler moves a file here if two packages contain its path.
CLOBBERS_DIRECTORY = "__clobbers__"

# `toolkit install` stages its transaction here. The journal exists until that is complete.
TRANSACTION_DIRECTORY = ".toolkit-change"
JOURNAL_PATH = f"{TRANSACTION_DIRECTORY}/journal"
TRANSACTION_CHANNEL_PATH = f"{TRANSACTION_DIRECTORY}/channel"  # the private channel's URL

# `toolkit install` saves a copy here of each file that it replaces and that no package owns.
BACKUP_DIRECTORY = ".toolkit-backup"
