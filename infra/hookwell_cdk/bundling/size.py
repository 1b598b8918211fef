"""Checks a bundle against Lambda's size limit."""

from collections import Counter
from pathlib import Path

from hookwell_cdk.bundling.toolchain import BundleError

MAX_BUNDLE_BYTES = 250 * 2**20
"""Lambda's limit, unzipped."""
_LISTED_PACKAGE_COUNT = 5


def check_size(description: str, directory: Path) -> None:
    """Raise `BundleError`, which lists the largest packages, if `directory` exceeds `MAX_BUNDLE_BYTES`."""
    sizes: Counter[str] = Counter()
    for path in directory.iterdir():
        files = (
            (parent / name for parent, _, names in path.walk() for name in names) if path.is_dir() else [path]
        )
        # Groups a package with its shared libraries, such as `numpy` and `numpy.libs`.
        sizes[path.name.partition(".")[0]] += sum(file.stat().st_size for file in files)
    if sizes.total() > MAX_BUNDLE_BYTES:
        packages = (f"{name} ({size >> 20} MB)" for name, size in sizes.most_common(_LISTED_PACKAGE_COUNT))
        raise BundleError(
            f"{description} is {sizes.total() >> 20} MB, and Lambda's limit is {MAX_BUNDLE_BYTES >> 20} MB. "
            f"The largest packages are {', '.join(packages)}. `uv tree --invert --package NAME` shows what "
            "requires one; limit the `handlers` dependency group to what the handlers import"
        )
