"""A keyring backend whose one entry, for 127.0.0.1, comes from the environment."""

import os

from keyring.backends import null


class Keyring(null.Keyring):
    def get_password(self, service, username):
        is_match = (service, username) == ("rattler", "127.0.0.1")
        return os.environ.get("TEST_KEYRING_ENTRY") if is_match else None
