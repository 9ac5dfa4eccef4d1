"""The additions of a private feedstock: its channel, and a workflow that uploads to it.

conda-smithy's upload step supports only one hosting service, so it is disabled. The toolkit's
workflow calls conda-smithy's build workflow, and passes the packages to `toolkit publish`.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.core.errors import InputError
from toolkit.core.location import Location
from toolkit.feedstock.repository.file_tree import Tree

WORKFLOW_FILE = ".github/workflows/publish.yml"
README_FILE = "README.md"
UPLOAD_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")  # never passed to a build
# A build runs the packages' code, so it gets a read-only key, which files/setup.sh exports.
_S3_BUILD_SECRETS = (
    "CHANNEL_AWS_ACCESS_KEY_ID",
    "CHANNEL_AWS_SECRET_ACCESS_KEY",
    "AWS_REGION",
    "AWS_ENDPOINT_URL",
)
_SERVICES_BY_DOMAIN = {"prefix.dev": "prefix", "jfrog.io": "artifactory"}
_TEMPLATE_DIRECTORY = Path(__file__).with_name("files")
# A supported scheme, and no character that YAML, Jinja or a shell interprets.
_SAFE_URL_PATTERN = re.compile(r"(\w+\+)?(https?|s3|file)://[\w%+./:~-]+", re.A)


@dataclass(frozen=True)
class PrivateChannel:
    url: str  # which builds and users read
    upload_target: str  # the value of `toolkit publish --to`

    @classmethod
    def from_flags(cls, channel: str, to: str | None) -> Self:
        """Validate the values of --channel and --to."""
        url = _normalize_url("--channel", channel)
        service, _ = Location(url).split_service()
        if service is not None:
            raise InputError(
                f"--channel starts with {service}+, expected the URL that packages are read from. "
                "Name the service in --to."
            )
        return cls(url, _normalize_url("--to", to) if to else _infer_upload_target(url))

    def format_variant_keys(self, recipe_format: str) -> str:
        """Return the lines to append to the variant file.

        Only linux-64 builds read the channel, because only they need the dependency packages.
        """
        is_rattler = recipe_format == "rattler"
        template = "  - if: {1}\n    then: {0}\n" if is_rattler else "  - {0}  # [{1}]\n"
        return (
            "channel_sources:\n"
            + template.format(f"{self.url},{CONDA_FORGE}", "linux and x86_64")
            + template.format(CONDA_FORGE, "not (linux and x86_64)")
            + f"channel_targets:\n  - {self.url} main\n"
        )

    def get_forge_settings(self, platforms: Collection[str]) -> dict[str, Any]:
        """Return the settings to add to conda-forge.yml."""
        s3_secrets = _S3_BUILD_SECRETS if Location(self.url).scheme == "s3" else ()
        return {
            "azure": {"upload_packages": False},
            "conda_forge_output_validation": False,
            "github_actions": {
                "cancel_in_progress": False,
                "triggers": ["workflow_call"],
                "upload_packages": False,
            },
            "provider": {platform.replace("-", "_"): "github_actions" for platform in platforms},
            "secrets": ["CHANNEL_NETRC", *s3_secrets],
            "skip_render": [README_FILE],  # its badges would send the channel's URL to other sites
            "upload_on_branch": "main",
        }

    def render_ci_files(self, recipe_directory: str) -> dict[str, str]:
        """Return the text of the workflow and of the build's setup script, by file name."""
        workflow = _read_template("publish.yml")
        for placeholder, value in ("@CHANNEL@", self.url), ("@TO@", self.upload_target):
            workflow = workflow.replace(f'"{placeholder}"', json.dumps(value))
        return {
            WORKFLOW_FILE: workflow,
            f"{recipe_directory}/run_conda_forge_build_setup_linux": _read_template("setup.sh"),
        }

    def render_readme(self) -> str:
        return _read_template(README_FILE).replace("@CHANNEL@", self.url)


def is_private_feedstock(tree: Tree) -> bool:
    return WORKFLOW_FILE in tree and b"toolkit publish" in tree[WORKFLOW_FILE].content


def _read_template(name: str) -> str:
    return (_TEMPLATE_DIRECTORY / name).read_text("utf-8")


def _normalize_url(flag: str, raw_value: str) -> str:
    """Return the URL with a lowercase scheme and no trailing slash, if it is safe to commit."""
    location = Location(raw_value.strip())
    if location.is_url and location.has_credentials:
        raise InputError(
            f"{flag} contains credentials, and the URL would be committed. Remove them, and store "
            "them in the repository's secrets."
        )
    url = (location.scheme + location.get_raw_value()[len(location.scheme) :]).rstrip("/")
    if not (location.is_url and _SAFE_URL_PATTERN.fullmatch(url)):
        # The value is omitted, because a malformed URL may contain credentials.
        raise InputError(
            f"{flag} must be an https, http, s3 or file URL without credentials, with any space "
            "or punctuation percent-encoded as %XX."
        )
    return url


def _infer_upload_target(channel_url: str) -> str:
    """An HTTP channel's upload protocol is known only if its host belongs to a known service."""
    if not Location(channel_url).is_http:
        return channel_url
    host = f".{urlsplit(channel_url).hostname}"
    for domain, service in _SERVICES_BY_DOMAIN.items():
        if host.endswith(f".{domain}"):
            return f"{service}+{channel_url}"
    raise InputError(
        f"cannot infer the upload target from --channel {channel_url}. Add --to, as for toolkit "
        f"publish: for example artifactory+{channel_url}, quetz+{channel_url} or "
        "s3://BUCKET/PREFIX."
    )
