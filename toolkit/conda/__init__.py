"""The py-rattler adapter: match specs, solving, the package cache, environments and tools.

No other package imports py-rattler. `tests/unit/conda/test_rattler_contract.py` tests each
assumption that this package makes about it.
"""
