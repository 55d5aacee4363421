"""The rule of the tree that the import linter cannot state."""

from collections import Counter

from tests.product.samples import ROOT


def test_no_source_folder_has_more_than_15_modules():
    modules = [path for top in ("bmc", "encoders") for path in (ROOT / top).rglob("[!_]*.py")]
    counts = Counter(path.parent for path in modules)
    assert counts and {folder: count for folder, count in counts.items() if count > 15} == {}
