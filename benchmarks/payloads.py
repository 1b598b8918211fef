"""Request payloads: generated invoices of any size, GitHub's published examples, and files of examples."""

import json
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, Self

from hookwell.providers.samples import to_json_bytes

_NPM_DIRECTORY = Path(__file__).parent
_BYTES_PER_INVOICE_LINE = 268  # with Stripe's indentation


@dataclass(frozen=True)
class ExampleSet:
    """Requests of one provider."""

    source_settings: Mapping[str, Any]
    """The source's table in `hookwell.toml`."""
    deliveries: Sequence[Mapping[str, Any]]
    """The arguments of `Pipeline.deliver` for each request, by ascending body size."""

    @classmethod
    def from_github(cls) -> Self:
        examples = enumerate(load_github_examples())
        return cls({"provider": "github"}, [_build_github_delivery(*pair, seed) for seed, pair in examples])

    @classmethod
    def from_file(cls, provider: str, path: Path) -> Self:
        """Read JSON Lines of objects with a `body`, as JSON or as text, and optional `headers`.

        Raises:
            ValueError: The file has no examples, or an invalid line.
        """
        deliveries = []
        for line_number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
            if line.strip():
                try:
                    deliveries.append(_parse_example(line))
                except ValueError as error:
                    raise ValueError(f"{path.name}, line {line_number}: {error}") from None
        if not deliveries:
            raise ValueError(f"{path.name} has no examples")
        return cls({"provider": provider}, sorted(deliveries, key=lambda delivery: len(delivery["body"])))

    @property
    def source_name(self) -> str:
        return str(self.source_settings["provider"])

    def get_index(self, quantile: float) -> int:
        return int(len(self.deliveries) * quantile)


def _parse_example(line: str) -> dict[str, Any]:
    example = json.loads(line)
    if not isinstance(example, dict) or "body" not in example:
        raise ValueError('expected an object with "body"')
    body, headers = example["body"], example.get("headers", {})
    if not isinstance(headers, dict) or not all(isinstance(value, str) for value in headers.values()):
        raise ValueError('"headers" must be an object of strings')
    return {"body": body.encode() if isinstance(body, str) else to_json_bytes(body), "headers": headers}


def generate_invoice_lines(size_bytes: int, seed: int = 0) -> dict[str, Any]:
    """Return fields that pad a Stripe sample to about `size_bytes`. Their random ids compress poorly."""
    random = Random(seed)
    lines = [
        {
            "id": f"il_{random.randbytes(12).hex()}",
            "amount": random.randrange(1000, 9999),
            "currency": "usd",
            "description": f"{random.randrange(10, 99)} seats on the team plan",
            "price": f"price_{random.randbytes(12).hex()}",
            "proration": False,
        }
        for _ in range((size_bytes - 650) // _BYTES_PER_INVOICE_LINE)
    ]
    return {"lines": lines}


def _install_examples_package() -> Path:
    """Return the npm library's directory, installing it if it is missing."""
    package_directory = _NPM_DIRECTORY / "node_modules/@octokit/webhooks-examples"
    if not package_directory.is_dir():
        subprocess.run(
            ["npm", "ci", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"],
            cwd=_NPM_DIRECTORY,
            check=True,
        )
    return package_directory


@cache
def load_github_examples() -> list[tuple[str, bytes]]:
    """Return the event name and body of each of the Octokit project's examples (MIT), by ascending size."""
    events = json.loads((_install_examples_package() / "api.github.com/index.json").read_bytes())
    examples = [(event["name"], to_json_bytes(example)) for event in events for example in event["examples"]]
    return sorted(examples, key=lambda example: len(example[1]))


def _build_github_delivery(name: str, body: bytes, seed: int) -> dict[str, Any]:
    """Return `deliver`'s arguments for an example, with every header that GitHub and API Gateway add."""
    random = Random(seed)
    headers = {
        "accept": "*/*",
        "host": "hooks.example.com",
        "x-amzn-trace-id": f"Root=1-{random.randbytes(4).hex()}-{random.randbytes(12).hex()}",
        "x-forwarded-port": "443",
        "x-forwarded-proto": "https",
        "x-github-hook-id": str(random.randrange(10**8, 10**9)),
        "x-github-hook-installation-target-id": str(random.randrange(10**8, 10**9)),
        "x-hub-signature": f"sha1={random.randbytes(20).hex()}",
    }
    return {"type": name, "id": str(uuid.UUID(bytes=random.randbytes(16))), "body": body, "headers": headers}
