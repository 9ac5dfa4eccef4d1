"""Distinguish servers on the internet from those on private networks, which often have no login."""

import ipaddress
import socket
from urllib.parse import urlsplit


def is_on_internet(url: str) -> bool:
    """Return whether the host of `url` has a global address, or cannot be resolved.

    Behind a proxy, internet hosts often cannot be resolved.
    """
    try:
        address_infos = socket.getaddrinfo(urlsplit(url).hostname, None)
    except OSError:
        return True
    return any(ipaddress.ip_address(address[0]).is_global for *_, address in address_infos)
