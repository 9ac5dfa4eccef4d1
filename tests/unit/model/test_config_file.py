from dataclasses import FrozenInstanceError, replace

import pytest

from toolkit.core.errors import InputError
from toolkit.model.command_settings import (
    BuildSettings,
    DoctorSettings,
    GenerateSettings,
    InstallSettings,
)


@pytest.fixture
def load_config(tmp_path):
    def load_settings(content, settings_class=BuildSettings, **flags):
        config_path = tmp_path / "toolkit.toml"
        config_path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return settings_class.load(flags, config_path)

    return load_settings


@pytest.mark.parametrize(
    "content",
    [
        'omp = ["gnu", "intel"]\nonednn = "3.10"\nbuild-number = 2\nglibc = "2.28"\n',
        'omp = "GNU, Intel,"\r\n\r\nonednn = 3.10\r\nbuild_number = "2"\r\nglibc = 2.28\r\n',
        '\ufeff  OMP = " gnu intel "  # note\nOneDNN = " 3.10"\nBuild-Number=2\nglibc="2.28 "',
    ],
)
def test_config_spellings_are_equivalent(load_config, content):
    expected = BuildSettings(omp=("gnu", "intel"), onednn="3.10", build_number=2, glibc="2.28")
    assert load_config(content) == expected


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ('blass = "mkl"', "Did you mean 'blas'"),
        ('builder = "ratler-build"', "Did you mean 'rattler-build'"),
        ("omp = gnu", "line 1"),
        ('omp = "gnu"\nOMP = "llvm"', "twice"),
        ('[toolkit]\nomp = "gnu"', "top level"),
        ("build-number = -1", "build-number: expected an integer"),
        ("omp = true", "omp: expected a string, got bool"),
        ('omp = ""', "is empty"),
        ('maintainer = "a\\nb"', "line break"),
        ('omp = "gnu"'.encode("utf-16"), "not UTF-8"),
        ("omp = " + "[" * 9000, "nested too deeply"),
        ("#" * 70_000, "64 KiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_config_is_rejected_with_cause(load_config, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_config(content)


def test_invalid_value_stops_only_commands_that_use_it(load_config):
    content = 'glibc = "2.5"\nstrict = true'
    assert load_config(content, DoctorSettings) == DoctorSettings(strict=True)
    with pytest.raises(InputError, match=r"glibc: invalid value '2\.5'"):
        load_config(content, BuildSettings)


def test_unknown_key_stops_commands_that_would_not_use_it(load_config):
    with pytest.raises(InputError, match="unknown key 'glibcc'"):
        load_config('glibcc = "2.17"', DoctorSettings)


def test_excluded_key_is_ignored_and_config_only_key_is_read(load_config):
    assert not load_config("quick = true", GenerateSettings).quick
    assert load_config("all = true", InstallSettings).all


def test_settings_are_immutable_and_parsed_by_replace():
    settings = BuildSettings()
    assert replace(settings, omp="GNU").omp == ("gnu",)
    assert replace(settings, omp="GNU") != settings
    with pytest.raises(FrozenInstanceError):
        settings.omp = ("gnu",)
    with pytest.raises(TypeError, match="no field glibc"):
        DoctorSettings(glibc="2.17")


def test_flags_override_contradicting_keys(load_config):
    settings = load_config('omp = "llvm"\nblas = "cblas"', omp=["gnu"])
    assert settings == BuildSettings(omp=("gnu",), blas=("cblas",))
    assert not load_config("all = true", omp=["gnu"]).all
    settings = load_config('omp = "llvm"\nblas = "mkl"', threading=["tbb"])
    assert settings == BuildSettings(threading=("tbb",))
    assert load_config('onednn = "3.8"', source="x").onednn is None


def test_relative_path_is_resolved_against_config_directory(load_config, tmp_path):
    assert load_config('source = "src/é 1"').source == str(tmp_path / "src" / "é 1")
    assert load_config('source = "https://host/a.tgz"').source == "https://host/a.tgz"
