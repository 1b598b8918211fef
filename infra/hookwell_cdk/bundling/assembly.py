"""Assembles a function's sources, settings and libraries into one directory."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hookwell.aws.lambda_session import BUNDLED_MODELS_DIRECTORY
from hookwell.config.loading import CONFIG_FILE_NAME
from hookwell.config.model import Config
from hookwell.config.settings import BUNDLED_SETTINGS_PATH
from hookwell.local.environment import build_isolated_environment
from hookwell.providers.common.packaging import export_definitions, list_provider_modules
from hookwell_cdk.bundling.bundle import Bundle
from hookwell_cdk.bundling.cache import Cache, compute_digest
from hookwell_cdk.bundling.imports import SourceFiles
from hookwell_cdk.bundling.isolation import find_load_error
from hookwell_cdk.bundling.libraries import Libraries
from hookwell_cdk.bundling.models import export_models
from hookwell_cdk.bundling.modes import normalize_modes
from hookwell_cdk.bundling.size import check_size
from hookwell_cdk.bundling.toolchain import PYTHON_VERSION, BundleError, compile_bytecode


def assemble_bundle(
    config: Config,
    name: str,
    *,
    modules: Sequence[str],
    providers: Sequence[str] = (),
    with_samples: bool = False,
    services: Sequence[str],
    libraries: Libraries,
    remedy: str = "",
    check_variables: Mapping[str, str] | None,
) -> Bundle:
    """Bundle `hookwell.<name>.entry` and what it imports.

    Args:
        modules: The modules that the function imports dynamically.
        providers: The names of the providers that the function loads.
        with_samples: Also bundle those providers' sample requests.
        services: The AWS services that Hookwell's own code calls in this function.
        remedy: The error message's advice when project code imports a library outside `libraries`.
        check_variables: Extra environment variables with which a new bundle must initialize in isolation
            before it is cached. None leaves that check, and `Bundle.missing_import_errors`, to the caller.

    Raises:
        BundleError: An import is unavailable in Lambda, or the bundle is too large or fails to initialize.
    """
    entry_module = f"hookwell.{name}.entry"
    sources = SourceFiles(
        config.handlers_location.import_root,
        [entry_module, *modules, *list_provider_modules(providers, with_samples=with_samples)],
        config_path=config.root / CONFIG_FILE_NAME,
    )
    cache = Cache(config.root)
    local_files = libraries.install_local_packages(config, cache)
    sources.add_hookwell_imports(local_files.values())
    files = {relative_path: file.read_bytes() for relative_path, file in sources.files.items()}
    files[f"hookwell/config/{BUNDLED_SETTINGS_PATH.name}"] = config.to_settings().to_json().encode()
    files |= export_definitions(providers, with_samples=with_samples)

    installation = libraries.install(config, cache)
    library_modules = {path.name.partition(".")[0] for path in installation.path.iterdir()}
    available_modules = library_modules | {path.partition("/")[0].partition(".")[0] for path in local_files}
    missing_import_errors = tuple(
        f"{importer} imports {module}, which {name} would not have in Lambda; {remedy}"
        for module, importer in sources.required_modules.items()
        if module not in available_modules
    )
    if missing_import_errors and check_variables is not None:
        raise BundleError(missing_import_errors[0])
    for module in library_modules & {path.partition("/")[0].removesuffix(".py") for path in files}:
        raise BundleError(
            f"{name} has both a library and a project module named {module}; rename the project module"
        )
    # The handlers' own package is among the local ones if the project is in its `handlers` group.
    files = {relative_path: file.read_bytes() for relative_path, file in local_files.items()} | files

    key = compute_digest(
        PYTHON_VERSION, installation.digest, *(compute_digest(path, files[path]) for path in sorted(files))
    )
    bundle = Bundle(Path(), f"{entry_module}.handler", key, libraries, remedy, missing_import_errors)

    def build_directory(directory: Path) -> None:
        for relative_path, content in files.items():
            (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
            (directory / relative_path).write_bytes(content)
        compile_bytecode(directory, cache)
        shutil.copytree(installation.path, directory, copy_function=os.link, dirs_exist_ok=True)
        export_models(
            installation.path,
            directory / "hookwell/aws" / BUNDLED_MODELS_DIRECTORY.name,
            services,
            (content for path, content in files.items() if path.startswith("hookwell/")),
        )
        check_size(name, directory)
        if check_variables is not None:
            environment = {**build_isolated_environment(os.environ), **check_variables}
            if error := find_load_error(replace(bundle, path=directory), config, environment):
                raise BundleError(f"{name} would not start in Lambda: {error}")

    path = cache.get_or_build_directory(name, key, build_directory)
    normalize_modes(path)  # on a cache hit too: a cache may have been restored under another umask
    cache.evict_unused()
    return replace(bundle, path=path)
