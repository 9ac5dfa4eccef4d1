import pytest

from toolkit.core.errors import InputError
from toolkit.model.command_settings import VariantSettings
from toolkit.model.selection import select_variants

OPENMP_VARIANTS = (
    "gomp_noblas gomp_cblas gomp_mklml iomp5_noblas iomp5_cblas iomp5_mklml "
    "libomp_noblas libomp_cblas libomp_mkl"
)


@pytest.mark.parametrize(
    ("flags", "expected_names"),
    [
        ({}, "gomp_noblas"),
        ({"all": True}, OPENMP_VARIANTS),
        ({"omp": "llvm intel gnu", "blas": "none cblas mklml mkl"}, OPENMP_VARIANTS),
        ({"omp": "iomp5 intel", "blas": "mklml"}, "iomp5_mklml"),
        ({"threading": "seq omp"}, "gomp_noblas seq_noblas"),
        ({"platform": "osx-arm64"}, "libomp_noblas"),
        ({"platform": "win-64"}, "libomp_noblas"),
        ({"platform": "win-64", "omp": "msvc"}, "vcomp_noblas"),
    ],
)
def test_select_variants_returns_supported_combinations_in_order(flags, expected_names):
    variants = select_variants(VariantSettings(**flags))
    assert [variant.name for variant in variants] == expected_names.split()


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ({"blas": "mkl"}, "forces LLVM.*--omp=llvm --blas=mkl"),
        ({"omp": "llvm", "blas": "mklml"}, "MKLML exists.*libomp_mkl"),
        ({"omp": "intel", "platform": "linux-aarch64"}, "only on linux-64.*gomp_noblas"),
        ({"omp": "llvm", "blas": "mkl", "platform": "osx-arm64"}, "only on linux-64.*libomp_"),
        ({"omp": "gnu", "threading": "tbb"}, "--threading=tbb alone"),
        ({"threading": "tbb", "blas": "cblas"}, "OpenMP only.*gomp_cblas"),
        ({"omp": "gnuu"}, "Did you mean 'gnu'"),
    ],
)
def test_select_variants_error_names_reason_and_nearest_variant(flags, expected_message):
    with pytest.raises(InputError, match=expected_message):
        select_variants(VariantSettings(**flags))
