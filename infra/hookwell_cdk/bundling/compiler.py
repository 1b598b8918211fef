"""A script for Lambda's Python version, with no imports from Hookwell: `compiler.py DIRECTORY [CACHE]`."""

import os
import py_compile
import shutil
import sys
from hashlib import sha256
from importlib.util import cache_from_source
from pathlib import Path


def compile_module(source: Path, deployed_path: str, cache_directory: Path | None) -> None:
    """Write the bytecode of `source`, copying it from `cache_directory` if it was compiled before."""
    output = Path(cache_from_source(source, optimization=""))
    key = sha256(os.fsencode(f"{sys.version}\0{deployed_path}\0") + source.read_bytes()).hexdigest()
    if cache_directory and (cache_directory / key).exists():
        output.parent.mkdir(exist_ok=True)
        shutil.copyfile(cache_directory / key, output)
        return
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    # A file that does not compile, such as a library's template, fails only if something imports it.
    is_compiled = py_compile.compile(
        str(source), str(output), deployed_path, optimize=0, invalidation_mode=mode, quiet=2
    )
    if is_compiled and cache_directory:  # the rename is atomic, so builds can be interrupted or concurrent
        shutil.copyfile(output, cache_directory / f"{key}.{os.getpid()}").replace(cache_directory / key)


def main(directory: Path, cache_directory: Path | None = None) -> None:
    for source in sorted(directory.rglob("*.py")):
        if source.is_file():
            compile_module(source, f"/var/task/{source.relative_to(directory).as_posix()}", cache_directory)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
