"""Write a user's network settings, and serve channels from mock servers."""

import base64
import contextlib
import socket

from helpers.http_servers import SECRET, USERNAME, WRONG_SECRET

BASIC_AUTHORIZATION = "Basic " + base64.b64encode(f"{USERNAME}:{SECRET}".encode()).decode()


def write_file(path, text):
    """Write `text` as UTF-8 without newline translation, and create the parent directories."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def write_netrc(home_directory):
    write_file(home_directory / ".netrc", f"machine 127.0.0.1 login {USERNAME} password {SECRET}\n")


def add_userinfo(url, username=USERNAME, password=SECRET):
    return url.replace("://", f"://{username}:{password}@", 1)


def create_channel_handler(channel_directory, requests=None):
    """Return a handler for `serve_responses` that serves the channel under any path prefix.

    It appends each request to `requests`.
    """

    def handle_request(request):
        if requests is not None:
            requests.append(request)
        path = channel_directory.joinpath(*request.path.split("/")[-2:])
        return (200, {}, path.read_bytes()) if path.is_file() else (404, {}, b"")

    return handle_request


def format_requests(requests):
    """Return the paths and headers of `requests` as one string."""
    return "\n".join(f"{request.path}\n{request.headers}" for request in requests)


@contextlib.contextmanager
def bind_closed_port():
    """Yield a loopback URL that rejects connections."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_socket.getsockname()[1]}"


def assert_no_secret(results, directory):
    """Assert that no command output, file name or file contains a secret, even in base64."""
    paths = list(directory.rglob("*"))
    contents = [(result.stdout + result.stderr).encode() for result in results]
    contents += [bytes(path) for path in paths]
    contents += [path.read_bytes() for path in paths if path.is_file()]
    for secret in SECRET, WRONG_SECRET:
        for encoded_secret in secret.encode(), base64.b64encode(f"{USERNAME}:{secret}".encode()):
            assert not [content for content in contents if encoded_secret in content]
