import inspect

import pytest
from helpers.commands import PROJECT_ROOT, run_toolkit
from helpers.stub_artifacts import build_libdnnl, write_files

from toolkit import api


def test_api_page_lists_every_public_name():
    page = (PROJECT_ROOT / "docs/api.md").read_text()
    assert [name for name in api.__all__ if f"`{name}" not in page] == []


def test_every_parameter_is_explicit_and_annotated():
    functions = [getattr(api, name) for name in api.__all__ if name.islower()]
    assert "build_number" in inspect.signature(api.build).parameters
    for function in functions:
        for parameter in inspect.signature(function).parameters.values():
            assert parameter.kind is not parameter.VAR_KEYWORD, function
            assert parameter.annotation not in (parameter.empty, "object"), parameter


def test_result_matches_json_output(tmp_path):
    write_files(tmp_path, {"lib/libdnnl.so.3": build_libdnnl(None)})
    assert api.doctor(str(tmp_path)).to_json() == run_toolkit("doctor", tmp_path, "--json").json
    assert api.variants().to_json() == run_toolkit("variants", "--json").json


def test_command_without_settings_does_not_read_config(tmp_path, monkeypatch):
    files = {"site/noarch/repodata.json": '{"packages": {}}', "toolkit.toml": "broken"}
    monkeypatch.chdir(write_files(tmp_path, files))
    assert api.channel_list("site").builds == []


def test_doctor_ignores_invalid_build_setting(tmp_path, monkeypatch):
    files = {"lib/libdnnl.so.3": build_libdnnl(None), "toolkit.toml": 'glibc = "2.5"'}
    monkeypatch.chdir(write_files(tmp_path, files))
    assert api.doctor("lib").onednn
    with pytest.raises(api.InputError, match="glibc: invalid value"):
        api.generate()


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda: api.generate(opm="gnu"), "no argument 'opm'. Did you mean 'omp'"),
        (lambda: api.doctor(glibc="2.17"), "no argument 'glibc'"),
        (lambda: api.generate(omp=["gnu", None]), "--omp: expected a string, got NoneType"),
        (lambda: api.generate(check="no"), "check must be True or False"),
        (lambda: api.doctor(7), "paths must be a path, got 7"),
        (lambda: api.verify([]), "at least one"),
        (lambda: api.channel_yank("site", ["a"]), "one conda match spec, got list"),
        (lambda: api.install([3], channel="site", prefix="env"), "specs must be a str or a list"),
        (lambda: api.install(iter(["a >>1"]), channel="site", prefix="env"), "not a conda spec"),
        (lambda: api.install(channel="site", print="yaml"), "invalid value 'yaml'"),
    ],
)
def test_invalid_argument_is_rejected_without_writing(
    call, expected_message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.InputError, match=expected_message):
        call()
    assert not list(tmp_path.iterdir())
