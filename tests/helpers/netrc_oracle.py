"""Compare `.netrc` parsing with the header that curl sends to a loopback server."""

import random

from helpers.commands import run_command
from helpers.http_servers import serve_responses
from toolkit.conda.tools import ensure_environment
from toolkit.core.context import Context
from toolkit.network.credentials import find_stored_credential

HOST = "localhost"
VALUES = (
    *("ada", "p@ss:w/d", "a#b", "DOMAIN\\ada", "end\\", 'a"b', "it's", "caf\udce9", "café"),
    *("a\u00a0b", "login", "machine", "default", "macdef", "#1"),
    *('"two words"', r'"a\"b\\c"', r'"a\qb"', '"#"'),
)
UNKNOWN_TOKENS = "protocol https", "method interactive", "port 21", "force", '"quoted text"'
BLOCKS = (
    '# machine localhost login old password "old\n',
    "  # caf\udce9\n\n",
    'macdef init\nmachine localhost login macro password "macro\n\n',
    "\n",
)


def generate_netrc(rng):
    text = ""
    for _ in range(rng.randint(1, 4)):
        keywords = rng.sample(["login", "PASSWORD", "password", "account"], rng.randint(0, 4))
        fields = [(keyword, rng.choice(VALUES)) for keyword in keywords]
        fields += [(token,) for token in rng.sample(UNKNOWN_TOKENS, rng.randint(0, 2))]
        rng.shuffle(fields)
        host = rng.choice([HOST, HOST.upper(), f'"{HOST}"', "other.invalid", f"{HOST}.invalid"])
        text += rng.choice(BLOCKS) + rng.choice(["machine", "Machine"]) + f" {host}"
        for field in fields:
            text += rng.choice([" ", "\t", "\n", "\n\n  ", "\n# comment\n"]) + " ".join(field)
        text += "\n"
    text = text.replace("\n", rng.choice(["\n", "\r\n"]))
    return text.rstrip() if rng.random() < 0.3 else text


def assert_netrc_matches_curl(home_directory, file_count):
    # Older releases merge entries, and differ from one another on `#` and `macdef`.
    curl = ensure_environment(Context(), "curl >=8.23") / "bin/curl"
    netrc_path = home_directory / ".netrc"
    command = curl, "-qsS", "--noproxy", "*", "--netrc-file", netrc_path
    rng, headers = random.Random(file_count), set()

    def handle_request(request):
        return 200, {}, request.headers.get("Authorization", "").encode()

    with serve_responses(handle_request) as server_url:
        url = server_url.replace("127.0.0.1", HOST)
        for _ in range(file_count):
            text = generate_netrc(rng)
            netrc_path.write_bytes(text.encode(errors="surrogateescape"))
            credential = find_stored_credential(Context(), f"http://{HOST}/channel")
            header = credential.authorization_header if credential else ""
            assert header == run_command(*command, url).stdout, ascii(text)
            headers.add(header)
    assert len(headers) > 40
