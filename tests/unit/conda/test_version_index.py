"""`VersionIndex` is compared with a test of every version."""

import random

import packaging.version
import pytest
import rattler
from packaging.specifiers import SpecifierSet

from toolkit.conda.version_index import VersionIndex


@pytest.mark.parametrize("is_conda", [True, False])
def test_version_index_omits_no_match(is_conda):
    generator = random.Random(0)
    releases = [f"{major}.{minor}" for major in range(3) for minor in range(3)]
    suffixes = "", ".0", ".1", "a1", ".0rc1", ".post1", ".dev0", "+local"
    versions = [release + suffix for release in releases for suffix in suffixes]
    parse_version = rattler.Version if is_conda else packaging.version.Version
    pairs = [(text if is_conda else parse_version(text).public, text) for text in versions]
    version_index = VersionIndex(pairs, parse_version)
    terms = [f"=={release}.*" if not is_conda else f"{release}.*" for release in releases]
    operators = "==", "!=", ">=", ">", "<=", "<", "~="
    terms += [operator + text for operator in operators for text in versions if "+" not in text]
    for _ in range(300):
        constraint = ",".join(generator.sample(terms, generator.randint(1, 2)))
        if is_conda:
            spec = rattler.VersionSpec(constraint)
            expected = {text for text in versions if spec.matches(rattler.Version(text))}
        else:
            spec = SpecifierSet(constraint, prereleases=True)
            expected = set(spec.filter(versions))
        assert expected <= set(version_index.find_candidates(str(spec))), constraint
