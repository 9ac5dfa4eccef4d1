"""Upload conda packages to hosted services.

`rattler-build upload` is not used. It sends the API key to another host after one redirect (Quetz,
Cloudsmith) or two (prefix.dev, Anaconda), and can report a redirect to a login page as success.
"""
