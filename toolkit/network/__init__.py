"""The HTTP client, and the user's mirror, proxy, TLS and credential settings that configure it."""
