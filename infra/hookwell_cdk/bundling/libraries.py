"""A function's third-party libraries, installed for Lambda's platform and compiled."""

import re
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from hookwell.config.model import Config
from hookwell_cdk.bundling.cache import Cache, compute_digest
from hookwell_cdk.bundling.models import delete_unused_models
from hookwell_cdk.bundling.powertools import trim_powertools
from hookwell_cdk.bundling.size import check_size
from hookwell_cdk.bundling.toolchain import PLATFORMS, PYTHON_VERSION, compile_bytecode, run_uv
from hookwell_cdk.bundling.versions import (
    NEVER_BUNDLED_DISTRIBUTIONS,
    build_version_constraints,
    find_project_directory,
)

# These files record the host or the time of the installation.
_NON_REPRODUCIBLE_PATTERNS = (
    "bin",
    ".lock",
    "*.dist-info/RECORD",
    "*.dist-info/direct_url.json",
    "*.dist-info/uv_*.json",
)
_LOCAL_PACKAGE_PATTERN = re.compile(r"^(?:\.|/|\S+ @ file:).*(?<!\\)$", re.MULTILINE)
"""A requirement for a source directory. That of a local wheel continues with its hash."""
_RUN_ID = uuid4().hex


@dataclass(frozen=True)
class Installation:
    path: Path
    digest: str


@dataclass(frozen=True, kw_only=True)
class Libraries:
    names: tuple[str, ...]
    locked: str = ""
    """Additional pinned requirements, in requirements.txt format."""
    services: tuple[str, ...] | None = None
    """The AWS services whose botocore models are included; None includes all."""
    has_only_powertools_metrics: bool = False
    """Whether Powertools is reduced to its metrics package. False if project code may import it."""

    def install(self, config: Config, cache: Cache, *, for_host: bool = False) -> Installation:
        """Install all but the local packages for Lambda, or with `for_host` for the running interpreter."""
        target, options = _get_lambda_target(config)
        if for_host:
            target, options = f"this machine ({sysconfig.get_config_var('SOABI')})", []
        versions = build_version_constraints(self.names, locked_requirements=self.locked)
        directory = cache.get_or_build_directory(
            "libraries",
            compute_digest(repr(self), versions, target),
            lambda build_directory: self._install_into(build_directory, config, versions, target, options),
        )
        return Installation(directory / "site", (directory / "digest").read_text())

    def install_local_packages(self, config: Config, cache: Cache) -> dict[str, Path]:
        """Build the source directories in `locked`, and return their files by relative path in the bundle.

        They can change without a new version, so every run builds them, apart from the cached libraries.
        """
        if not (requirements := "\n".join(_LOCAL_PACKAGE_PATTERN.findall(self.locked))):
            return {}
        target, options = _get_lambda_target(config)

        def build_packages(build_directory: Path) -> None:
            _run_pip_install(
                build_directory, config, requirements, target, *options, "--no-deps", "--refresh"
            )

        key = compute_digest(str(config.root), requirements, target, _RUN_ID)
        files = _list_files(cache.get_or_build_directory("local-packages", key, build_packages) / "site")
        return {path: file for path, file in files.items() if not file.name.startswith(".")}  # such as .env

    def _install_into(
        self, build_directory: Path, config: Config, versions: str, target: str, options: list[str]
    ) -> None:
        site_directory, constraints = build_directory / "site", build_directory / "constraints.txt"
        constraints.write_text(versions, "utf-8")
        requirements = "\n".join((*self.names, _LOCAL_PACKAGE_PATTERN.sub("", self.locked)))
        _run_pip_install(build_directory, config, requirements, target, *options, "-c", constraints)
        if self.services is not None:
            delete_unused_models(site_directory, self.services)
        if self.has_only_powertools_metrics:
            trim_powertools(site_directory)
        files = _list_files(site_directory)
        (build_directory / "digest").write_text(
            compute_digest(*(compute_digest(name, files[name].read_bytes()) for name in sorted(files)))
        )
        check_size("the `handlers` dependency group", site_directory)  # before the slow compilation
        compile_bytecode(site_directory, Cache(config.root))


def _get_lambda_target(config: Config) -> tuple[str, list[str]]:
    """Return the description of Lambda's platform, and the options that select it in uv."""
    platform = PLATFORMS[config.architecture]
    options = ["--python-platform", platform, "--python-version", PYTHON_VERSION]
    return f"Lambda (Python {PYTHON_VERSION}, {platform})", options


def _run_pip_install(
    build_directory: Path, config: Config, requirements: str, target: str, *options: str | Path
) -> None:
    """Install `requirements` into `build_directory`/site."""
    site_directory = build_directory / "site"
    requirements_path, excludes_path = build_directory / "requirements.txt", build_directory / "excludes.txt"
    requirements_path.write_text(requirements, "utf-8")
    excludes_path.write_text("\n".join(NEVER_BUNDLED_DISTRIBUTIONS), "utf-8")
    run_uv(
        *("pip", "install", "--target", site_directory, "-r", requirements_path, "--excludes", excludes_path),
        *(*options, "--python", sys.executable, "--no-sources", "--no-compile"),
        # With hard links, normalizing the bundle's modes would change them in uv's cache too.
        *("--link-mode", "copy"),
        # Relative paths and package indexes come from the workspace's root.
        cwd=find_project_directory(find_project_directory(config.root), "uv.lock"),
        purpose=f"install the libraries for {target}",
    )
    for excluded in [path for pattern in _NON_REPRODUCIBLE_PATTERNS for path in site_directory.glob(pattern)]:
        shutil.rmtree(excluded) if excluded.is_dir() else excluded.unlink()


def _list_files(directory: Path) -> dict[str, Path]:
    prefix_length = len(directory.as_posix()) + 1  # `relative_to` is slow
    return {file.as_posix()[prefix_length:]: file for file in directory.rglob("*") if file.is_file()}
