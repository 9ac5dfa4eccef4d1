"""Read and write a channel's indexes: `repodata.json`, its derived files, and the simple index."""
