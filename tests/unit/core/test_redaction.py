import pytest

from toolkit.core.redaction import create_untrusted_env, find_secrets, redact_secrets


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "https://me:p@ss@host/t/tok-1/c?key=k and me@a.test",
            "https://***@host/t/***/c?*** and me@a.test",
        ),
        ("/srv/https:/me:pw@host/x: No such file", "/srv/https:/***@host/x: No such file"),
        (
            "--source /srv/me:pw@host.test/x is missing",
            "--source /srv/***@host.test/x is missing",
        ),
        ("https://me:$*<{/@#? x@host/c", "https://***@host/c"),
        ("https://me:two words@host/c", "https://***@host/c"),
        ("redis://:pw@host:6379", "redis://***@host:6379"),
        ("https://token@host/c", "https://***@host/c"),
        ("'https://host/conda/t/tok'.", "'https://host/conda/t/***'."),
        ("/srv/conda.corp.test/t/tok/c", "/srv/conda.corp.test/t/***/c"),
    ],
)
def test_redact_masks_each_secret_in_url(text, expected):
    assert redact_secrets(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "file:///srv/t/channel and /srv/t/channel",
        "http://127.0.0.1:8080/c is down: write to me@a.test",
        "libc.so.6:memcpy@GLIBC_2.14, alma:9@sha256:00 and uses: actions/checkout@v4",
        "'http://[::1]:8080/c' or 'http://host:80'. Did you mean 'x'?",
        "onednn-kit @ file:///srv/x.whl, git@host.test:team/x, @rpath/libomp.dylib",
    ],
)
def test_redact_preserves_other_text(text):
    assert redact_secrets(text) == text


@pytest.mark.parametrize("password", ["pa$$w0rd", "a*b1", "x<y9", "q{7z", "$ecr3t!", "a/b#c?d"])
def test_find_secrets_detects_password_with_punctuation(password):
    secrets = find_secrets(f"source:\n  url: https://me:{password}@host/x")
    assert list(secrets) == [("a password in a URL", 2)]


@pytest.mark.parametrize("password", ["$PASS", "${PASS}", "{{pw}}", "<password>", "***", "%PW%"])
def test_find_secrets_ignores_placeholder(password):
    assert not list(find_secrets(f"https://me:{password}@host/x and http://host:80/a@b"))


def test_untrusted_env_contains_no_secret(monkeypatch):
    names = "PREFIX_API_KEY", "AWS_PROFILE", "RATTLER_AUTH_FILE", "https_proxy", "MKL_TOKEN", "ODD"
    for name in names:
        monkeypatch.setenv(name, "S3CRET")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    env = create_untrusted_env()
    assert "S3CRET" not in env.values()
    assert (env["OMP_NUM_THREADS"], "PATH" in env) == ("3", True)
