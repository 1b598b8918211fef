"""Finds the Hookwell and project files that a function needs, by static analysis of their imports."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

import hookwell
from hookwell_cdk.bundling.toolchain import BundleError

_HOOKWELL_DIRECTORY = Path(hookwell.__file__).parent
_RUNTIME_CONFIG_MODULES = (
    r"hookwell\.config(\.(settings|resources|project_modules|names|secret_references|tenancy)\b.*)?"
)
_NEVER_BUNDLED = (
    "hookwell.testing.",
    "hookwell.local.",
    "hookwell.config.",
    "hookwell_cdk.",
    "hookwell_cli.",
)


class SourceFiles:
    """The files that `modules` import transitively.

    Hookwell's modules are included individually, and a project package entirely, with its data files. Raises
    `BundleError` for a syntax error, or for an import of a module that cannot run in Lambda.
    """

    def __init__(self, project_directory: Path, modules: Iterable[str], config_path: Path) -> None:
        self.files: dict[str, Path] = {}
        """Keyed by relative path in the bundle."""
        self.required_modules: dict[str, Path] = {}
        """Third-party top-level modules, each mapped to a project file that imports it eagerly."""
        self._project_directory = project_directory
        self._visited: set[tuple[str, bool]] = set()
        for module in modules:
            self._add_module(module, config_path, is_eager=True)

    def add_hookwell_imports(self, library_files: Iterable[Path]) -> None:
        """Add the Hookwell modules that `library_files` import. No other copy of Hookwell is bundled."""
        for file in library_files:
            if file.suffix == ".py" and b"hookwell" in (source := file.read_bytes()):
                for name, _ in _parse_imports(file, source, ""):
                    if name.startswith("hookwell."):
                        self._add_module(name, file, is_eager=False)

    def _add_module(self, module: str, importer: Path, is_eager: bool) -> None:
        top_level_name, parent = module.partition(".")[0], module.rpartition(".")[0]
        if (module, is_eager) in self._visited or top_level_name in sys.stdlib_module_names:
            return
        self._visited.add((module, is_eager))
        if f"{module}.".startswith(_NEVER_BUNDLED) and not re.fullmatch(_RUNTIME_CONFIG_MODULES, module):
            if is_eager:
                raise BundleError(f"{importer} imports {module}, which does not run in Lambda")
            return
        root = _HOOKWELL_DIRECTORY.parent if top_level_name == "hookwell" else self._project_directory
        if not _contains_module(root, top_level_name):
            if is_eager and not importer.is_relative_to(_HOOKWELL_DIRECTORY):
                self.required_modules.setdefault(top_level_name, importer)
            return
        if parent:
            self._add_module(parent, importer, is_eager)
        stem = root.joinpath(*module.split("."))
        if top_level_name != "hookwell" and not parent:
            self._add_package(stem)
        elif stem != _HOOKWELL_DIRECTORY:
            self._add_files(root, (file for file in stem.glob("*") if file.suffix != ".py"))
        for file in (stem / "__init__.py", stem.with_suffix(".py")):
            if file.is_file():
                self._add_files(root, [file])
                package = module if file.name == "__init__.py" else parent
                for name, is_unconditional in _parse_imports(file, file.read_bytes(), package):
                    self._add_module(name, file, is_eager and is_unconditional)
                break

    def _add_package(self, package: Path) -> None:
        files = self._add_files(self._project_directory, package.rglob("*", recurse_symlinks=True))
        for file in files:
            if file.suffix == ".py":  # it may be imported by a computed name
                self._add_module(
                    ".".join(file.relative_to(self._project_directory).with_suffix("").parts),
                    file,
                    is_eager=False,
                )

    def _add_files(self, root: Path, paths: Iterable[Path]) -> list[Path]:
        """Add the files among `paths` and return them. Hidden files, such as `.env`, are excluded."""
        added_files = {}
        for path in paths:
            relative_path = path.relative_to(root)
            if path.is_file() and not any(
                part.startswith((".", "__pycache__")) for part in relative_path.parts
            ):
                added_files[relative_path.as_posix()] = path
        self.files |= added_files
        return list(added_files.values())


def _contains_module(directory: Path, top_level_name: str) -> bool:
    """As in Python, an installed module takes precedence over a directory without `__init__.py`."""
    if (directory / f"{top_level_name}.py").is_file() or (
        directory / top_level_name / "__init__.py"
    ).is_file():
        return True
    return (directory / top_level_name).is_dir() and not getattr(find_spec(top_level_name), "origin", None)


@cache  # the bundles share most of their modules
def _parse_imports(file: Path, source: bytes, package: str) -> list[tuple[str, bool]]:
    """Return each imported name that may be a module, and whether its import is unconditional."""
    try:
        tree = ast.parse(source, file)
    except SyntaxError as error:
        raise BundleError(f"{file}, line {error.lineno}: {error.msg}") from None
    imports = []
    for node in _iter_runtime_nodes(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [base, *(f"{base}.{alias.name}" for alias in node.names if alias.name != "*")]
        imports += [(name, node in tree.body) for name in names]
    return imports


def _iter_runtime_nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    is_type_checking_block = isinstance(node, ast.If) and ast.unparse(node.test) in (
        "TYPE_CHECKING",
        "typing.TYPE_CHECKING",
    )
    for child in (
        node.orelse if isinstance(node, ast.If) and is_type_checking_block else ast.iter_child_nodes(node)
    ):
        if not isinstance(child, ast.expr):
            yield from _iter_runtime_nodes(child)
