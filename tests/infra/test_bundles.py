import json
import marshal
import subprocess
from importlib.metadata import version
from importlib.util import cache_from_source

import pytest
from uv import find_uv_bin

from hookwell.providers import list_provider_names
from hookwell_cdk.bundling import (
    BundleError,
    build_archiver_bundle,
    build_ingest_bundle,
    build_processor_bundle,
    build_relay_bundle,
    build_sweeper_bundle,
)
from hookwell_cdk.bundling.builders import BUILT_IN_PROVIDER_REQUIREMENTS
from hookwell_cdk.bundling.cache import Cache
from hookwell_cdk.bundling.toolchain import compile_bytecode
from tests.infra.projects import HANDLERS, STRIPE
from tests.providers.sender import SCHEMES, make_source

CUSTOM_PROVIDER = """
    from hookwell.providers import get_provider_class
    from acme_names import HEADER

    class Acme(get_provider_class("stripe")):
        proof_headers = (HEADER,)
"""


def list_names(directory):
    return {path.name.removesuffix(".py") for path in directory.iterdir()}


def test_every_built_in_provider_can_be_constructed_from_the_bundle(project):
    lines = [
        f"sources.{name}.{key} = {json.dumps(value)}"
        for name in list_provider_names()
        for key, value in {"provider": name, **make_source(name).options}.items()
    ]
    bundle = build_ingest_bundle(project("\n".join(lines)))  # raises BundleError if one cannot

    assert list_names(bundle.path / "hookwell/providers/catalog") == {
        f"{name}.json" for name in list_provider_names()
    }


def test_custom_provider_is_bundled_with_its_imports_and_the_built_in_providers_requirements(project):
    files = {"functions/acme.py": CUSTOM_PROVIDER, "functions/acme_names.py": "HEADER = 'acme-signature'"}
    modules = list_names(build_ingest_bundle(project('[sources.stripe]\nprovider = "acme:Acme"', files)).path)
    requirements = {name for scheme in SCHEMES for name in make_source(scheme).load_provider().requires}

    assert requirements == set(BUILT_IN_PROVIDER_REQUIREMENTS)
    assert {"acme", "acme_names", "cryptography", "jwt"} < modules
    assert "handlers" not in modules


@pytest.mark.parametrize(
    ("provider", "expected"), [("x", set()), ("netlify", {"jwt"}), ("plaid", {"cryptography", "jwt"})]
)
def test_ingest_has_a_signature_library_only_if_a_source_needs_it(project, provider, expected):
    bundle = build_ingest_bundle(project(f'[sources.stripe]\nprovider = "{provider}"'))
    assert list_names(bundle.path) & {"cryptography", "jwt"} == expected


def test_bundles_contain_only_what_their_functions_import(project):
    config = project()
    ingest, processor, sweeper = (
        build_bundle(config).path
        for build_bundle in (build_ingest_bundle, build_processor_bundle, build_sweeper_bundle)
    )

    for bundle in (ingest, processor, sweeper):
        assert not list_names(bundle) & {"aws_cdk", "moto", "hookwell_cdk", "hookwell_cli", "cryptography"}
        assert not list_names(bundle / "hookwell") & {"testing", "local"}
        assert list_names(bundle / "hookwell/config") <= {
            "__init__",
            "__pycache__",
            "project_modules",
            "secret_references",
            "resources",
            "settings",
            "settings.json",
            "tenancy",
        }
    for bundle in (ingest, sweeper):
        assert not list_names(bundle) & {"boto3", "pydantic", "handlers"}
        assert not list_names(bundle / "hookwell") & {"processor", "api"}
        assert "ec2" not in list_names(bundle / "botocore/data")
    assert list_names(ingest / "hookwell/providers/catalog") == {"stripe.json"}
    assert list_names(ingest / "hookwell/providers/schemes") == {
        "__init__",
        "__pycache__",
        "hmac",
        "signature",
    }
    assert (processor / f"pydantic-{version('pydantic')}.dist-info").is_dir()


@pytest.mark.parametrize(
    ("build_bundle", "services"),
    [
        (build_ingest_bundle, {"dynamodb", "s3", "secretsmanager", "sqs"}),
        (build_sweeper_bundle, {"dynamodb", "s3", "sqs"}),
        (build_archiver_bundle, {"dynamodb", "s3"}),
        (build_relay_bundle, {"dynamodb", "s3", "sqs"}),
    ],
)
def test_bundle_has_the_models_of_the_services_that_its_function_calls(project, build_bundle, services):
    assert services < list_names(build_bundle(project()).path / "botocore/data")


def test_every_module_has_unchecked_hash_based_bytecode(project):
    sources = list(build_ingest_bundle(project()).path.rglob("*.py"))
    unchecked_hash = (1).to_bytes(4, "little")

    assert len(sources) > 100
    for source in sources:
        assert source.parent.joinpath(cache_from_source(source)).read_bytes()[4:8] == unchecked_hash


def test_cached_bytecode_is_that_of_the_current_source_and_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOKWELL_BUNDLE_CACHE", str(tmp_path / "cache"))

    for index, (name, value) in enumerate([("a.py", 1), ("a.py", 1), ("a.py", 2), ("b.py", 2)]):
        (directory := tmp_path / str(index)).mkdir()
        (directory / name).write_text(f"VALUE = {value}")
        (directory / "template.py").write_text("{% invalid %}")
        compile_bytecode(directory, Cache(tmp_path))
        code = marshal.loads(directory.joinpath(cache_from_source(name)).read_bytes()[16:])
        exec(code, variables := {})
        assert (code.co_filename, variables["VALUE"]) == (f"/var/task/{name}", value)
    assert len(list(tmp_path.glob("cache/bytecode-*/*"))) == 3


def test_editing_a_handler_changes_only_the_processor_bundle(project):
    before = project()
    digests = build_ingest_bundle(before).digest, build_processor_bundle(before).digest
    after = project(files={"functions/handlers/__init__.py": HANDLERS + "LIMIT = 2\n"})

    assert build_ingest_bundle(after).digest == digests[0]
    assert build_processor_bundle(after).digest != digests[1]
    assert "LIMIT = 2" in (build_processor_bundle(after).path / "handlers/__init__.py").read_text()


def test_handlers_are_bundled_with_data_files_and_imported_modules_but_no_hidden_files(project):
    files = {
        "functions/handlers/__init__.py": HANDLERS + "from . import billing\n",
        "functions/handlers/billing.py": "def bill():\n    from prices.euro import RATE\n",
        "functions/handlers/test_billing.py": "import pytest\nfrom hookwell.testing import Pipeline\n",
        "functions/handlers/mail/receipt.txt": "Thank you",
        "functions/handlers/.env": "KEY=secret",
        "functions/prices/euro.py": "RATE = 1",
        "functions/unused.py": "",
    }
    bundle = build_processor_bundle(project(files=files)).path

    assert (bundle / "handlers/mail/receipt.txt").is_file()
    assert (bundle / "prices/euro.py").is_file()
    assert not [
        name for name in ("handlers/.env", "unused.py", "hookwell/testing") if (bundle / name).exists()
    ]


def test_handlers_can_be_one_file(project):
    bundle = build_processor_bundle(project(f'handlers = "shop.py"\n{STRIPE}', {"shop.py": HANDLERS}))

    assert "shop" in list_names(bundle.path)
    assert not list_names(bundle.path) & {"functions", "infra", "hookwell.toml"}


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("from hookwell.testing import Pipeline", "imports hookwell.testing, which does not run in Lambda"),
        ("def broken(:", "__init__.py, line 4"),
    ],
)
def test_handler_that_could_not_start_in_lambda_is_rejected(project, line, expected_message):
    with pytest.raises(BundleError, match=expected_message):
        build_processor_bundle(project(files={"functions/handlers/__init__.py": f"{HANDLERS}{line}\n"}))


def test_provider_that_imports_what_ingest_lacks_is_rejected(project):
    files = {"functions/acme.py": CUSTOM_PROVIDER, "functions/acme_names.py": "import pydantic\nHEADER = 'a'"}

    with pytest.raises(BundleError, match=r"acme_names\.py imports pydantic, .* `requires`"):
        build_ingest_bundle(project('[sources.acme]\nprovider = "acme:Acme"', files))


def test_handlers_group_is_bundled_at_its_locked_version_and_no_other_group_is(project):
    def format_pyproject(idna):
        return f"""
            [project]
            name = "shop"
            version = "1"
            requires-python = ">=3.14"
            [dependency-groups]
            handlers = ["{idna}"]
            dev = ["iniconfig"]
        """

    for requirement in ("idna==3.7", "idna"):  # the lock keeps the old version once nothing pins it
        config = project(files={"pyproject.toml": format_pyproject(requirement)})
        subprocess.run([find_uv_bin(), "lock", "--quiet"], cwd=config.root, check=True)
    bundled = list_names(build_processor_bundle(config).path)

    assert version("idna") != "3.7"
    assert "idna-3.7.dist-info" in bundled
    assert "iniconfig" not in bundled
