"""What grows with the number of sources: loading the configuration, ingest's start, tests and synthesis."""

import tomllib
from collections.abc import Iterator
from functools import partial
from statistics import median
from xml.etree import ElementTree

from benchmarks.fake_aws import FakeAws
from benchmarks.formatting import format_milliseconds, format_seconds, print_columns
from benchmarks.implementations import ARCHITECTURE, BUILD_DIRECTORY, make_config
from benchmarks.project import HANDLERS, Project, create_project, time_calls
from benchmarks.stack import Stack, invoke_ingest
from benchmarks.workload import Workload
from hookwell.providers import list_provider_names
from hookwell.providers.common.definitions import load_definition
from hookwell_cdk.bundling import build_ingest_bundle

_TESTS = """
import pytest

@pytest.mark.parametrize("index", range(5))
def test_delivery(pipeline, index):
    assert pipeline.deliver("stripe").status == "completed"
"""
_LOAD_CONFIG = (
    "from hookwell.config import find_config, load_config; load_config(find_config()).to_settings()"
)


def measure_sources(aws: FakeAws, workload: Workload) -> None:
    columns = {
        f"{count} sources": dict(_measure_project(aws, count, workload)) for count in workload.source_counts
    }
    print_columns("Task", columns)


def _measure_project(aws: FakeAws, source_count: int, workload: Workload) -> Iterator[tuple[str, str]]:
    names = [
        name
        for name in list_provider_names()
        if name != "stripe" and "options" not in load_definition(name)["sample"]
    ]
    toml = "".join(f'[sources.{name}]\nprovider = "{name}"\n' for name in ["stripe", *names][:source_count])
    files = {"test_hooks.py": _TESTS, "app.py": (BUILD_DIRECTORY.parent / "infra/app.py").read_text()}
    variables = {"CDK_OUTDIR": "cdk.out"}
    if not workload.should_measure_first_synthesis:
        variables["HOOKWELL_BUNDLE_CACHE"] = str(BUILD_DIRECTORY / ".hookwell/bundles")
    with create_project(f'architecture = "{ARCHITECTURE}"\n{toml}', files, variables) as project:
        timing = time_calls(partial(project.run_python, "-c", _LOAD_CONFIG), workload.repetition_count)
        yield "Start Python and load `hookwell.toml`", format_milliseconds(timing.wall_seconds)
        yield (
            "Ingest's cold start",
            format_milliseconds(_time_cold_start(aws, toml, workload.repetition_count)),
        )
        yield from _measure_tests(project)
        labels = ("Synthesis: the first", "Synthesis: with no change", "Synthesis: after editing a handler")
        for label in labels if workload.should_measure_first_synthesis else labels[1:2]:
            if label == labels[-1]:
                (project.root / "hooks.py").write_text(f"{HANDLERS}# edited\n")
            yield label, format_seconds(time_calls(partial(project.run_python, "app.py")).wall_seconds)


def _time_cold_start(aws: FakeAws, toml: str, run_count: int) -> float:
    config = make_config(tomllib.loads(toml)["sources"])
    stack, bundle, durations = Stack(aws, config), build_ingest_bundle(config), []
    for _ in range(run_count):
        request = stack.build_request("stripe")
        with stack.start_instance(bundle) as ingest:
            durations.append(invoke_ingest(ingest, request).wall_seconds_since_start)
    return median(durations)


def _measure_tests(project: Project) -> Iterator[tuple[str, str]]:
    project.run_python("-m", "pytest", "--junit-xml=report.xml")
    test_cases = ElementTree.parse(project.root / "report.xml").iter("testcase")
    first_seconds, *later_seconds = (float(test_case.attrib["time"]) for test_case in test_cases)
    yield "The `pipeline` fixture: the first test", format_milliseconds(first_seconds)
    yield "The `pipeline` fixture: each later test", format_milliseconds(median(later_seconds))
