"""Prunes botocore's service models, which are parsed during every cold start."""

import gzip
import json
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from botocore import xform_name

_DATA_DIRECTORY = "botocore/data"
_LIBRARY_METHODS = {"create_session", "describe_endpoints", "get_secret_value", "head_bucket"}
"""The client methods that botocore and Powertools may call on Hookwell's clients."""


def delete_unused_models(site_directory: Path, services: Collection[str]) -> None:
    """Delete the models in `site_directory` other than those of `services`."""
    for service_directory in (site_directory / _DATA_DIRECTORY).glob("*/"):
        if service_directory.name not in services:
            shutil.rmtree(service_directory)


def export_models(
    site_directory: Path, output_directory: Path, services: Collection[str], sources: Iterable[bytes]
) -> None:
    """Write botocore's data for `services` to `output_directory`, uncompressed and without documentation.

    An operation is included only if its client method's name is a word in one of the Python `sources`.
    """
    methods = _LIBRARY_METHODS | {word.decode() for source in sources for word in re.findall(rb"\w+", source)}
    data_directory = site_directory / _DATA_DIRECTORY
    latest_versions = [max((data_directory / service).iterdir()) for service in services]
    for file in (
        file for directory in (data_directory, *latest_versions) for file in directory.glob("*.json*")
    ):
        data = json.loads(_read_without_documentation(file))
        output_path = output_directory / str(file.relative_to(data_directory)).removesuffix(".gz")
        match output_path.name:
            case "examples-1.json":
                continue
            case "endpoints.json":
                for partition in data["partitions"]:
                    partition["services"] = _select_keys(partition["services"], services)
            case "service-2.json":
                _prune_operations(data, methods)
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_text(json.dumps(data, separators=(",", ":")), "utf-8")


@cache  # the bundles share most of their models, and a cached installation never changes
def _read_without_documentation(file: Path) -> str:
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return json.dumps(json.loads(content, object_hook=_strip_documentation))


def _prune_operations(model: dict[str, Any], methods: Collection[str]) -> None:
    """Keep the operations of `methods`, every exception, and the shapes that those refer to."""
    operations, shapes = model["operations"], model["shapes"]
    model["operations"] = {name: operations[name] for name in operations if xform_name(name) in methods}
    pending_names = [name for name, shape in shapes.items() if shape.get("exception")]
    pending_names += _iter_shape_names(model["operations"])
    used_names = set()
    while pending_names:
        if (name := pending_names.pop()) not in used_names:
            used_names.add(name)
            pending_names += _iter_shape_names(shapes[name])
    model["shapes"] = _select_keys(shapes, used_names)


def _iter_shape_names(value: object) -> Iterator[str]:
    match value:
        case {"shape": str(name)}:
            yield name
        case dict() | list():
            for child in value.values() if isinstance(value, dict) else value:
                yield from _iter_shape_names(child)


def _select_keys(json_object: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in json_object.items() if key in keys}


def _strip_documentation(json_object: dict[str, Any]) -> dict[str, Any]:
    """botocore requires the key in some objects."""
    has_documentation = isinstance(json_object.get("documentation"), str)
    return json_object | {"documentation": ""} if has_documentation else json_object
