"""The bundles that are timed. All have the same library versions and precompiled bytecode."""

import os
import platform
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from hookwell.config.model import Config
from hookwell_cdk.bundling import Bundle
from hookwell_cdk.bundling.cache import Cache, compute_digest
from hookwell_cdk.bundling.libraries import Libraries
from hookwell_cdk.bundling.toolchain import compile_bytecode

_PACKAGE_DIRECTORY = Path(__file__).parent
BUILD_DIRECTORY = _PACKAGE_DIRECTORY.parents[1] / "build"
ARCHITECTURE = "x86_64" if platform.machine() == "x86_64" else "arm64"
_STRIPE_SOURCES = {"stripe": {"provider": "stripe"}}
ORDERED_EVENT_TYPE = "customer.subscription.updated"
_LANES = {"bulk": {"takes": "stripe:payment_intent.*", "batch_window": 5}}


def make_config(sources: dict[str, Any] = _STRIPE_SOURCES, **settings: Any) -> Config:
    """Return the default configuration for this machine's CPU architecture, overridden by `settings`."""
    BUILD_DIRECTORY.mkdir(exist_ok=True)
    defaults = {
        "root": BUILD_DIRECTORY,
        "handlers": get_product_path("timed_handlers"),
        "architecture": ARCHITECTURE,
        "sources": sources,
        "lanes": _LANES if sources is _STRIPE_SOURCES else {},
    }
    return Config.model_validate(defaults | settings)


def make_feature_config() -> Config:
    """Return the configuration whose handlers also use steps and flow control."""
    return make_config(handlers=get_product_path("feature_handlers"))


def get_product_path(module: str) -> str:
    return str(_PACKAGE_DIRECTORY / f"product/{module}.py")


def add_libraries(bundle: Bundle, names: tuple[str, ...]) -> Bundle:
    """Return `bundle` with the distributions `names`, as if the `handlers` dependency group had them."""
    cache = Cache(BUILD_DIRECTORY)
    libraries_directory = Libraries(names=names).install(make_config(), cache).path

    def link_missing_file(source: str, target: str) -> None:
        if not Path(target).exists():
            os.link(source, target)

    def link_files(output_directory: Path) -> None:
        for directory in (bundle.path, libraries_directory):
            shutil.copytree(directory, output_directory, copy_function=link_missing_file, dirs_exist_ok=True)

    key = compute_digest(str(bundle.path), str(libraries_directory))
    return replace(bundle, path=cache.get_or_build_directory("timed", key, link_files))


def build_baseline_bundle(baseline: str, entry_module: str) -> Bundle:
    """Bundle the directory `baseline` ("peer" or "floor"), with the handler in `entry_module`."""
    libraries = Libraries(names=("boto3", "aws-lambda-powertools", "pydantic"))
    files = [*sorted((_PACKAGE_DIRECTORY / baseline).glob("*.py")), _PACKAGE_DIRECTORY / "product/work.py"]
    return _build_overlay_bundle(
        libraries.install(make_config(), Cache(BUILD_DIRECTORY)).path, files, entry_module
    )


def add_local_certificate(ingest: Bundle) -> Bundle:
    """Return `ingest` with a stub for the certificate download, which accepts only a provider's host."""
    return _build_overlay_bundle(
        ingest.path, [_PACKAGE_DIRECTORY / "product/local_certificate.py"], "local_certificate"
    )


def _build_overlay_bundle(base_directory: Path, files: list[Path], entry_module: str) -> Bundle:
    def write_files(output_directory: Path) -> None:
        for file in files:
            file.copy_into(output_directory)
        compile_bytecode(output_directory)
        shutil.copytree(base_directory, output_directory, copy_function=os.link, dirs_exist_ok=True)

    key = compute_digest(str(base_directory), *(file.read_bytes() for file in files))
    return Bundle(
        Cache(BUILD_DIRECTORY).get_or_build_directory("timed", key, write_files),
        f"{entry_module}.handler",
        key,
    )
