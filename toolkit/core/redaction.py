"""Find secrets in free text, and redact them.

This is for the output of external tools, and the last safeguard at the API and CLI boundary. For
a URL that the toolkit formats itself, use `Location`.

`toolkit --help` loads this module, so its patterns are compiled only when they are used.
"""

import functools
import os
import re
from collections.abc import Iterable, Iterator

from toolkit.core.location import CONDA_TOKEN_PATTERN, HOST_PATTERN, REMOTE_SCHEME_PATTERN

_MASK = "***"
_PORT_PATTERN = r"\d{1,5}(?![^\s/?#'\"),;.:\]>])"
_USERNAME_PATTERN = r"[^\s/:\[]{0,256}"
# Each matches the text that precedes the userinfo, as group 1, and then the userinfo.
_USERINFO_PATTERNS = (
    # A password may contain spaces. It ends before `@host/` if there is one, else before an `@`.
    rf"({REMOTE_SCHEME_PATTERN}){_USERNAME_PATTERN}:(?!{_PORT_PATTERN}|\s)"
    r"(?:(?!://).){1,256}?(?=@[\w.-]+(?:/|:\d))"
    r"(?:@\S{0,4096})?(?=@)",
    rf"({REMOTE_SCHEME_PATTERN})(?:{_USERNAME_PATTERN}:\S{{0,4096}}|[^\s/]{{1,4096}})(?=@)",
    rf"({REMOTE_SCHEME_PATTERN}){_USERNAME_PATTERN}:(?!{_PORT_PATTERN}|\s)"
    r"[^\n@]{1,256}(?:@\S{0,256})?(?=@)",
    # No scheme. A symbol's version (`memcpy@GLIBC_2.14`) and an image's digest are not hosts.
    r"((?<![\w.%+:@-]))[\w.%+@-]{1,256}:(?!/[/*]|:)\S{1,4096}"
    r"(?=@(?!sha256:|plt\b)(?:[a-z0-9.-]+(?![\w-])|[\w-]+\.[A-Za-z]|\[))",
)


def redact_secrets(text: str, command_args: Iterable[str] = ()) -> str:
    """Mask the userinfo, conda token and query of each URL in `text`.

    The end of each of `command_args` is known, so a password in one is masked whatever characters
    it contains.
    """
    for arg in command_args:
        if userinfo := _find_userinfo(arg):
            text = re.sub(_create_userinfo_pattern(userinfo), _MASK, text, flags=re.IGNORECASE)
    if "@" in text or ":/" in text:
        for pattern in _USERINFO_PATTERNS:
            text = re.sub(pattern, rf"\1{_MASK}", text)
    if "/t/" in text or "?" in text:
        text = re.sub(
            rf"(?:{REMOTE_SCHEME_PATTERN}|{HOST_PATTERN})\S+", _mask_token_and_query, text
        )
    return text


@functools.lru_cache  # --json redacts each string with the same arguments
def _find_userinfo(arg: str) -> str | None:
    """Return the `user:password` of an argument that is one URL, with or without a scheme."""
    flag_and_scheme = r"(?:-[\w-]+=|-\w(?=\w))?\s*(?:[\w+]+:/+)?+"
    match = re.match(rf"{flag_and_scheme}([^\s/:]*:(?!:).+)@", arg, re.DOTALL)
    return match[1] if match else None


def _create_userinfo_pattern(userinfo: str) -> str:
    """Match `userinfo` verbatim, as `repr` and `Path` format it, and up to a list separator."""
    path_form = re.sub(r"/(?:\.?/)+", "/", userinfo)
    forms = (userinfo, repr(userinfo)[1:-1], path_form, re.split(r"[\s,]", userinfo)[0])
    return "|".join(map(re.escape, forms))


def _mask_token_and_query(match: re.Match[str]) -> str:
    url = match[0].rstrip("'\"),.:;")
    punctuation = match[0][len(url) :]
    url = re.sub(CONDA_TOKEN_PATTERN, f"/t/{_MASK}", url)
    return re.sub(r"\?.+", f"?{_MASK}", url) + punctuation


# In each pattern, the last group that matched is the secret.
_SECRET_PATTERNS = {
    "a password in a URL": (
        r"://[^/\s:@'\"\[]{0,200}:(?!(?:\d{1,5}|(?i:port)|[$<{][^/@]{0,40})/)"
        r"([^\s\"]{1,4000}?)@(?=[\w\[${<])"
    ),
    "a token in a URL": (
        r"://([\w-]{24,4000})@"
        r"|/t/([\w-]{8,4000})(?:/(?!\d+\b)|(?![\w./-]))"  # a forum's topic has a number
        r"|(?<!\.svg)[?&](?i:[\w-]{0,20}(?:token|signature|sig|secret|password|api_?key))="
        r"([^&\s'\"]{8,})"
    ),
    "an access key": (
        r"\b((?:AKIA|ASIA)[0-9A-Z]{16}\b|gh[pousr]_\w{36}|github_pat_\w{40}|pypi-AgE[\w-]{40})"
    ),
    "a secret variable": (
        r"(?:TOKEN|SECRET|PASSWORD|ACCESS_KEY|API_KEY)[\"']?[ \t]{0,4}[:=][ \t]{0,4}[\"']?"
        r"([\w+/=-]{12,})(?![\w.(\[+/=-])"
    ),
    "a private key": r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)",
}
# A placeholder must match the entire value: a real password may contain `$`, `*`, `<` or `{`.
_PLACEHOLDER_PATTERN = (
    r"\$[A-Z_][A-Z0-9_]*|\$\{.+\}|\$\(.+\)|\{\{.+\}\}|\{[\w.]*\}|<[\w-]+>|%\w+%|%s|\*+"
    r"|(?i:\$?[a-z_]*(?:pass(?:wd|word)?|pwd|secret|token)(?<![a-z]pass)|x+|.*example.*|your.*)"
)


def find_secrets(text: str) -> Iterator[tuple[str, int]]:
    """Yield each type of secret in `text`, such as "an access key", and its first line number."""
    for secret_type, pattern in _SECRET_PATTERNS.items():
        for match in re.finditer(pattern, text):
            if not re.fullmatch(_PLACEHOLDER_PATTERN, match[match.lastindex or 0]):
                yield secret_type, text.count("\n", 0, match.start()) + 1
                break


_ALLOWED_VARIABLE_PATTERN = (
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_[A-Z]+|TMPDIR|TEMP|TMP|NO_COLOR"
    r"|SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|USERPROFILE|(?:LOCAL)?APPDATA|PROGRAMFILES"
    # Variables that determine which libraries and modules are loaded, and how they run.
    r"|LD_LIBRARY_PATH|LD_PRELOAD|DYLD_LIBRARY_PATH|GLIBC_TUNABLES|CONDA_PREFIX|VIRTUAL_ENV"
    r"|PYTHON[A-Z]+|CPU_COUNT|CUDA_VISIBLE_DEVICES|QEMU_CPU|QEMU_LD_PREFIX"
    r"|(?:OMP|GOMP|KMP|MKL|OPENBLAS|TBB)_\w+"
    r"|(?:ONEDNN|DNNL)_(?:VERBOSE|MAX_CPU_ISA|CPU_ISA_HINTS|DEFAULT_FPMATH_MODE)|ONEDNN_KIT_VARIANT"
)


def create_untrusted_env() -> dict[str, str]:
    """Return the allowlisted variables, for an artifact's code. A secret can have any name."""
    return {
        name: value
        for name, value in os.environ.items()
        if re.fullmatch(_ALLOWED_VARIABLE_PATTERN, name)
        and not re.search("TOKEN|SECRET|PASS|KEY|AUTH|CREDENTIAL", name)
        and not any(find_secrets(value))
    }
