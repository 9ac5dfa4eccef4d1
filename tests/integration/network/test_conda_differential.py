"""The toolkit and conda derive the same settings from generated files. No request is sent."""

import json
import os
import random
from pathlib import Path
from unittest import mock

from helpers.commands import PROJECT_ROOT, run_command

from toolkit.conda import tools
from toolkit.conda.public_channel import CONDA_FORGE_URL, get_channel_config, validate_channel
from toolkit.conda.virtual_packages import get_virtual_package_overrides
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.network.client_config import get_client_config

CONFIGURATION_COUNT = 200
ORACLE_SCRIPT = PROJECT_ROOT / "tests/helpers/conda_oracle.py"
ALIASES = ["https://a.invalid", "https://b.invalid/conda/", "http://c.invalid:8080/x", "$ALIAS"]
CHANNEL_URLS = [
    CONDA_FORGE_URL,
    "https://a.invalid/conda-forge",
    "https://a.invalid/team",
    "https://b.invalid/conda/conda-forge",
    "https://d.invalid/conda-forge",
]
CHANNELS = ["conda-forge", "team", "conda-forge/", "https://a.invalid/team/noarch", *CHANNEL_URLS]
REQUEST_URLS = [
    "https://a.invalid/x",
    "http://a.invalid/x",
    "https://sub.a.invalid:8443/x",
    "https://nota.invalid/x",
    "http://192.0.2.7:8080/x",
    "https://192.0.2.200/x",
]
PROXY_KEYS = ["http", "https", "all", "https://a.invalid", "all://a.invalid", "http://192.0.2.7"]
PROXIES = ["http://p1.invalid:1", "http://ada:pw@p2.invalid:2", "https://p3.invalid"]
NO_PROXY_ENTRIES = ["a.invalid", ".a.invalid", "sub.a.invalid:8443", "192.0.2.0/25", "192.0.2.200"]
BOOLEANS = ["true", "false", "True", "FALSE", "yes", "no", "on", "off", "0", "1", "'0'", "0.0"]
CONFIG_PATHS = [
    "root/.condarc",
    "root/condarc.d/10.yaml",
    "root/condarc.d/20.yml",
    "root/condarc.d/ignored.txt",
    "xdg/conda/condarc",
    "home/.config/conda/.condarc",
    "home/.conda/condarc.d/a.yml",
    "home/.condarc",
    "env/.condarc",
    "named.yaml",
    "ignored.conf",
]


class ConfigurationGenerator:
    def __init__(self, seed, directory):
        self.random, self.directory = random.Random(seed), directory
        self.bundle = str(directory / "bundle.pem")

    def write_configuration(self):
        """Write the files, and return the environment variables."""
        self.directory.mkdir()
        Path(self.bundle).touch()
        for name in self.random.sample(CONFIG_PATHS, self.random.randint(1, 5)):
            path = self.directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            entries = self.random.sample(self.generate_entries(), self.random.randint(1, 5))
            newline = self.random.choice(["\n", "\r\n"])
            path.write_text("\n".join(entries) + "\n", newline=newline)
        return self.generate_variables()

    def generate_variables(self):
        choice, sample = self.random.choice, self.random.sample
        locations = {"HOME": "home", "CONDA_ROOT": "root", "CONDA_PREFIX": "env"}
        locations |= {"XDG_CONFIG_HOME": "xdg", "CONDARC": choice(["named.yaml", "ignored.conf"])}
        optional = {
            "CONDA_CHANNEL_ALIAS": choice(ALIASES),
            choice(["CONDA_CHANNELS", "CONDA_CHANNEL"]): ", ".join(sample(CHANNELS, 2)),
            choice(["CONDA_SSL_VERIFY", "CONDA_VERIFY_SSL"]): choice(["0", "Yes", self.bundle]),
            "CONDA_OFFLINE": choice(["1", "false", "true !important"]),
            "CONDA_PINNED_PACKAGES": "python >=3.11,<3.13&zlib 1.*",
            "CONDA_DENYLIST_CHANNELS": choice(CHANNELS),
            choice(["http_proxy", "HTTP_PROXY"]): choice(PROXIES),
            choice(["https_proxy", "HTTPS_PROXY"]): choice(PROXIES),
            choice(["all_proxy", "ALL_PROXY"]): choice(PROXIES),
            "no_proxy": choice([", ".join(sample(NO_PROXY_ENTRIES, 2)), "*", ""]),
            "NO_PROXY": ",".join(sample(NO_PROXY_ENTRIES, 2)),
        }
        return {
            **{name: str(self.directory / path) for name, path in locations.items()},
            **{"ALIAS": "https://e.invalid", "BUNDLE": self.bundle, "OFF": "false"},
            **{name: value for name, value in optional.items() if self.random.random() < 0.25},
        }

    def generate_entries(self):
        choice = self.random.choice
        verify_values = [*BOOLEANS, self.bundle, "$BUNDLE", "${OFF}", "truststore"]
        multichannel = f"[{choice(CHANNEL_URLS)}, {choice(['team', *CHANNEL_URLS])}]"
        return [
            self.format_scalar("channel_alias", ALIASES),
            self.format_scalar(choice(["ssl_verify", "verify_ssl"]), verify_values),
            self.format_scalar(choice(["client_ssl_cert", "client_cert"]), ["/c.pem", "$BUNDLE"]),
            self.format_scalar("client_ssl_cert_key", ["/key.pem", "null"]),
            self.format_scalar("offline", BOOLEANS),
            self.format_list("channels", CHANNELS),
            self.format_list("default_channels", CHANNEL_URLS),
            self.format_list("pinned_packages", ["a 1.*", "b >=2", "c", "d=4"]),
            self.format_list(choice(["denylist_channels", "allowlist_channels"]), CHANNELS),
            self.format_mapping("custom_channels", ["conda-forge", "team"], ALIASES),
            self.format_mapping("custom_multichannels", ["conda-forge", "group"], [multichannel]),
            self.format_mapping("proxy_servers", PROXY_KEYS, [*PROXIES, "null", "''", "$ALIAS"]),
            self.format_mapping("override_virtual_packages", ["cuda", "glibc"], ["'12.4'", "2.17"]),
            f"mirrored_channels: {{conda-forge: [{CONDA_FORGE_URL}, https://f.invalid/forge]}}",
        ]

    def choose_marker(self, *markers):
        return self.random.choice(
            ["", "", "", "  # a comment", *(f" #!{name}" for name in markers)]
        )

    def format_scalar(self, key, values):
        return f"{key}: {self.random.choice(values)}{self.choose_marker('final')}"

    def format_list(self, key, values):
        items = self.random.sample(values, 2)
        lines = [f"  - {item}{self.choose_marker('top', 'bottom')}" for item in items]
        return "\n".join([f"{key}:{self.choose_marker('final')}", *lines])

    def format_mapping(self, key, names, values):
        chosen_names = self.random.sample(names, self.random.randint(1, 2))
        lines = [self.format_scalar(f"  '{name}'", values) for name in chosen_names]
        return "\n".join([f"{key}:{self.choose_marker('final')}", *lines])


def is_permitted(url):
    try:
        validate_channel(Context(), url)
    except InputError:
        return False
    return True


def describe_configuration(environment):
    with mock.patch.dict(os.environ, environment, clear=True), Context() as context:
        settings = get_client_config(context)
        urls = get_channel_config(context).resolve_channel("conda-forge")
        ca_paths = [str(path) for path in settings.extra_ca_paths]
        return {
            "conda_forge": list(dict.fromkeys(map(os.path.expandvars, urls))),
            "channels": settings.conda.get("channels", []),
            "permitted": [is_permitted(url) for url in CHANNEL_URLS],
            "pinned_packages": settings.conda.get("pinned_packages", []),
            "offline": settings.is_offline,
            "verify": ca_paths[0] if ca_paths else settings.verify_tls,
            "certificate": [path and str(path) for path in settings.client_certificate],
            "proxies": [settings.select_proxy(url) for url in REQUEST_URLS],
            "virtual_packages": get_virtual_package_overrides(context),
        }


def test_channel_proxy_and_tls_settings_match_conda(shared_cache, tmp_path):
    environments = [
        ConfigurationGenerator(seed, tmp_path / str(seed)).write_configuration()
        for seed in range(CONFIGURATION_COUNT)
    ]
    inputs = {
        "environments": environments,
        "request_urls": REQUEST_URLS,
        "channel_urls": CHANNEL_URLS,
    }
    (tmp_path / "inputs.json").write_text(json.dumps(inputs))
    python = tools.ensure_pinning_file(Context()).parent / "bin" / "python"
    results = run_command(python, "-I", ORACLE_SCRIPT, tmp_path / "inputs.json")
    for seed, (environment, expected) in enumerate(zip(environments, results.json, strict=True)):
        # The one difference: NO_PROXY also exempts a host from proxy_servers.
        proxies = zip(expected["proxies"], expected.pop("is_bypassed"), strict=True)
        expected["proxies"] = [None if is_bypassed else proxy for proxy, is_bypassed in proxies]
        assert describe_configuration(environment) == expected, f"seed {seed}"
