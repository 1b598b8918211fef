"""`python -m benchmarks`: run the comparison, or the benchmark that the subcommand names."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cyclopts import App

from benchmarks import workload
from benchmarks.comparison import Comparison, print_measurements
from benchmarks.fake_aws import FakeAws, run_fake_aws
from benchmarks.formatting import describe_machine, print_table
from benchmarks.implementations import BUILD_DIRECTORY
from benchmarks.stack import CALL_DELAY_SECONDS
from benchmarks.targets import measure_targets

app = App(name="python -m benchmarks", help="Measure Hookwell on this machine. No request is sent to AWS.")


@app.default
def compare_implementations(*, quick: bool = False, smoke: bool = False) -> None:
    """Time Hookwell and the baselines, print the cost model, and write the results to build/bench.json.

    Args:
        quick: Take fewer samples, and skip the cost model.
        smoke: Only check that the comparison runs, on minimal input. Writes no results.
    """
    sizes = workload.SMOKE if smoke else workload.QUICK if quick else workload.FULL
    with _start_fake_aws() as aws:
        measurements = Comparison(aws, sizes).measure_all()
        print_measurements(measurements)
        results = {measurement.key: measurement.ratio for measurement in measurements if measurement.key}
        results |= measure_targets(aws, sizes)
    if sizes is workload.FULL:
        from benchmarks.cost import report_cost

        results["cost_per_million"] = report_cost()
    if not smoke:
        rounded_results = {key: round(value, 3) for key, value in results.items()}
        (BUILD_DIRECTORY / "bench.json").write_text(json.dumps(rounded_results, indent=2) + "\n")


@app.command(name="cost")
def print_cost(provider: str | None = None, path: Path | None = None) -> None:
    """Count the AWS usage of one event and of an idle month, and price it.

    Args:
        provider: The sender of the requests in `path`. Without both, GitHub's examples are used.
        path: A JSON Lines file of requests, each with a `body` and optional `headers`.
    """
    from benchmarks.cost import report_cost
    from benchmarks.payloads import ExampleSet

    if (provider is None) != (path is None):
        raise SystemExit("pass both provider and path, or neither")
    try:
        report_cost(ExampleSet.from_file(provider, path) if provider and path else None)
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from None


@app.command(name="write-units")
def print_write_units(*, smoke: bool = False) -> None:
    """Count the DynamoDB write units of each of GitHub's example payloads.

    Args:
        smoke: Only check that the benchmark runs, on every 100th example.
    """
    from benchmarks.usage import count_examples_by_write_units

    example_counts = count_examples_by_write_units(step=100 if smoke else 1)
    print_table(("Write units", "Examples"), sorted(example_counts.items()))


@app.command(name="width")
def run_scenarios(*scenarios: str, smoke: bool = False) -> None:
    """Time Hookwell on other inputs.

    Args:
        scenarios: Names from docs/reference/performance.md. The default is all: under ten minutes.
        smoke: Only check that the scenarios run, on minimal input.
    """
    from benchmarks.scenarios.registry import measure_scenarios

    with _start_fake_aws() as aws:
        measure_scenarios(aws, workload.SMOKE if smoke else workload.FULL, scenarios)


@app.command(name="smoke")
def run_smoke_test() -> None:
    """Check that every benchmark runs, on minimal input. The timings are meaningless."""
    compare_implementations(smoke=True)
    run_scenarios(smoke=True)
    print_write_units(smoke=True)
    print_cost()


@contextmanager
def _start_fake_aws() -> Iterator[FakeAws]:
    with TemporaryDirectory() as directory, run_fake_aws(Path(directory)) as aws:
        aws.set_delay(CALL_DELAY_SECONDS)
        yield aws
    print(f"\n{describe_machine()}. Nothing was measured on AWS.")


if __name__ == "__main__":
    app()
