import shlex
import sys

import pytest
from helpers.commands import TOOLKIT_COMMAND, run_command, run_toolkit

from toolkit.cli.parser import COMMANDS, create_parser

URLS_WITH_SECRETS = [
    "https://ada:S3CRET@127.0.0.1:1/x",
    "https://ada:12 a@b S3CRET/#?=,S3CRET@127.0.0.1:1/x",
    "ada:a b//S3CRET'\\@127.0.0.1:1/x",
    "https://127.0.0.1:1/conda/t/S3CRET",
    "127.0.0.1:1/t/S3CRET/x?sig=S3CRET",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_valid_example_and_avoids_slow_imports(command):
    result = run_command(sys.executable, "-X", "importtime", "-m", "toolkit", command, "--help")
    imported_modules = {line.rpartition("| ")[2].strip() for line in result.stderr.splitlines()}
    assert not imported_modules & {"rattler", "rich", "asyncio", "boto3", "jinja2", "urllib3"}
    example = result.stdout.partition("example:\n")[2].partition("toolkit ")[2].splitlines()[0]
    args = shlex.split(example.removesuffix(')"'), comments=True)
    assert create_parser([command])[0].parse_args(args).run_command


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        (["biuld"], "Did you mean 'build'"),
        (["gen-recipe", "--opm=gnu"], "Did you mean '--omp'"),
        (["gen-recipe", "--omp"], "expected one argument"),
        (["gen-recipe", "--config", "absent.toml"], "absent.toml: No such file"),
        (["--config", "absent.toml", "gen-recipe"], "absent.toml: No such file"),
    ],
)
def test_usage_error_prints_one_line_and_exits_2(args, expected_message):
    result = run_toolkit(*args, "--json", exit_code=2)
    assert expected_message in result.stderr
    assert result.stderr.count("\n") == 1
    assert result.json["exit_code"] == 2


def test_full_disk_is_reported():
    command = "sh", "-c", '"$@" > /dev/full', "-", *TOOLKIT_COMMAND, "variants"
    result = run_command(*command, check=False)
    assert (result.exit_code, result.stderr) == (2, "error: No space left on device\n")


def test_variants_lists_each_variant_with_pins():
    variants = {
        entry["name"]: entry for entry in run_toolkit("variants", "--json").json["variants"]
    }
    assert len(variants) == 13
    assert "llvm-openmp <0a0" in variants["gomp_noblas"]["constrains"]
    assert "vcomp_noblas" in run_toolkit("VARIANTS", "--platform=WIN-64").stdout


def test_main_keeps_no_state_between_calls():
    first_result = run_toolkit("variants")
    run_toolkit("variants", "--platform=win-64", "--json")
    assert run_toolkit("variants") == first_result


def test_bash_completes_commands_and_flags():
    script = run_toolkit("completion", "bash").stdout
    script += '\nCOMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shtab_toolkit; echo "${COMPREPLY[@]}"'
    for args, expected in (["gen"], "gen-recipe"), (["build", "--comp"], "--compile-cache"):
        assert run_command("bash", "-c", script, "-", "toolkit", *args).stdout.strip() == expected


@pytest.mark.parametrize("url", URLS_WITH_SECRETS)
def test_secret_in_any_argument_is_not_printed(url, tmp_path):
    command_lines = [[url], *([command, url] for command in COMMANDS if command != "build")]
    for command in "gen-recipe", "doctor", "verify", "wheel", "publish":
        _, flags = create_parser([command])
        command_lines += [[command, f"{flag}={url}"] for flag in flags]
    for args in command_lines:
        result = run_toolkit(*args, "--json", cwd=tmp_path, exit_code=None)
        assert "s3cret" not in (result.stdout + result.stderr).lower(), args


def test_url_as_output_path_is_rejected(tmp_path):
    result = run_toolkit("gen-recipe", "-o", URLS_WITH_SECRETS[0], cwd=tmp_path, exit_code=2)
    assert "not a URL" in result.stderr
    assert not list(tmp_path.iterdir())
