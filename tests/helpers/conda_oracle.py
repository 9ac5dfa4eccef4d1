"""Run by conda's own Python: print what conda derives from each configuration. Sends no request.

The argument is a JSON file with `environments`, `request_urls` and `channel_urls`.
"""

import json
import os
import sys
from pathlib import Path

from conda.base.context import context, reset_context, validate_channels
from conda.exceptions import ChannelDenied, ChannelNotAllowed
from conda.gateways.connection.session import CondaSession
from conda.models.channel import Channel
from requests.utils import select_proxy, should_bypass_proxies


def is_permitted(url):
    try:
        validate_channels([url])
    except (ChannelDenied, ChannelNotAllowed):
        return False
    return True


def get_proxy(url):
    """conda passes its session's proxies with each request, and requests adds the variables."""
    session = CondaSession()
    settings = session.merge_environment_settings(url, dict(session.proxies), None, None, None)
    return select_proxy(url, settings["proxies"]) or None


def describe_configuration(environment, request_urls, channel_urls):
    os.environ.clear()
    os.environ.update(environment)
    reset_context()
    CondaSession.cache_clear()
    return {
        "conda_forge": list(dict.fromkeys(Channel("conda-forge").base_urls)),
        "channels": list(context._channels),
        "permitted": [is_permitted(url) for url in channel_urls],
        "pinned_packages": list(context.pinned_packages),
        "offline": context.offline,
        "verify": CondaSession().verify,
        "certificate": [context.client_ssl_cert, context.client_ssl_cert_key],
        "proxies": [get_proxy(url) for url in request_urls],
        "is_bypassed": [should_bypass_proxies(url, None) for url in request_urls],
        "virtual_packages": context.override_virtual_packages,
    }


if __name__ == "__main__":
    inputs = json.loads(Path(sys.argv[1]).read_text())
    urls = inputs["request_urls"], inputs["channel_urls"]
    print(json.dumps([describe_configuration(env, *urls) for env in inputs["environments"]]))
