import json
import sys

import pytest

from hookwell.config import ConfigError, find_config, load_config
from hookwell.config.settings import Settings

SOURCE = '[sources.stripe]\nprovider = "stripe"\n'
STAGES = '[stages.test]\n[stages.prod]\nregion = "eu-west-1"\nsources.stripe.tolerance = 60\n'


@pytest.fixture
def load_toml(tmp_path):
    def write_and_load(text, *args, encoding="utf-8", **options):
        (tmp_path / "hooks.py").touch()
        (tmp_path / "hookwell.toml").write_text(f'handlers = "hooks.py"\n{text}', encoding=encoding)
        return load_config(find_config(tmp_path / "below"), *args, **options)

    return write_and_load


def test_every_setting_reaches_settings_json_and_is_read_back(load_toml):
    settings = load_toml(
        """
        retry_delays = [2]
        lifecycle = { table_days = 40, archive_days = 50 }
        processor = { timeout = 90, handler_timeout = 9, concurrency = 3 }
        lanes.bulk = { takes = "stripe:charge.*", batch_size = 70, batch_window = 5, timeout = 80 }
        [sources.stripe]
        provider = "stripe"
        tolerance = 60
        public_url = "https://example.com/in"
        identity = "a"
        subject = "b"
        allow = "192.0.2.1"
        ignore = "c"
        keep = "d"
        """
    ).to_settings()

    assert json.loads(settings.to_json()) == {
        "handlers": "hooks",
        "retry_delays": [2],
        "table_days": 40,
        "archive_days": 50,
        "responders": [],
        "tracing": False,
        "due_shard_factor": 1,
        "lanes": {
            "default": {
                "name": "default",
                "timeout": 90,
                "handler_timeout": 9,
                "concurrency": 3,
                "takes": [],
                "batch_size": 10,
                "batch_window": 0,
            },
            "bulk": {
                "name": "bulk",
                "timeout": 80,
                "handler_timeout": 30,
                "concurrency": 1,
                "takes": ["stripe:charge.*"],
                "batch_size": 70,
                "batch_window": 5,
            },
        },
        "sources": {
            "stripe": {
                "name": "stripe",
                "provider": "stripe",
                "options": {"tolerance": 60},
                "public_url": "https://example.com/in",
                "identity": ["a"],
                "subject": ["b"],
                "allow": ["192.0.2.1/32"],
                "ignore": ["c"],
                "keep": ["d"],
                "tenants": False,
                "tenant_selector": [],
                "previous_tenancy": [],
            },
        },
    }
    assert Settings.from_json(settings.to_json()) == settings


def test_loading_makes_the_handlers_importable_without_importing_them(load_toml, tmp_path, monkeypatch):
    original_path = list(sys.path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    load_toml(SOURCE)

    assert sys.path == [*original_path, str(tmp_path)]
    assert "hooks" not in sys.modules


@pytest.fixture
def isolated_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("hooks", "acme_provider", "acme_prices"):
        sys.modules.pop(name, None)


@pytest.mark.usefixtures("isolated_imports")
def test_custom_provider_is_imported_from_the_directory_of_the_handlers(load_toml, tmp_path):
    (tmp_path / "acme_provider.py").write_text(
        "from hookwell.providers import get_provider_class\nclass Acme(get_provider_class('stripe')): pass"
    )
    source = load_toml('[sources.acme]\nprovider = "acme_provider:Acme"').to_settings().sources["acme"]

    assert type(source.load_provider()).__name__ == "Acme"


@pytest.mark.usefixtures("isolated_imports")
def test_running_handler_can_import_a_sibling_module(load_toml, tmp_path, make_pipeline):
    (tmp_path / "acme_prices.py").touch()
    (tmp_path / "hooks.py").write_text(
        "from hookwell import App\napp = App()\n@app.on('stripe', '*')\ndef run(event): import acme_prices"
    )

    assert make_pipeline(config=load_toml(SOURCE)).deliver("stripe").status == "completed"


def test_file_saved_on_windows_is_read(load_toml):
    assert "stripe" in load_toml(SOURCE.replace("\n", "\r\n"), encoding="utf-8-sig").sources


def test_stage_overrides_only_what_it_names(load_toml):
    prod, test = load_toml(SOURCE + STAGES, "prod"), load_toml(SOURCE + STAGES, "test")

    assert (prod.stack_name, prod.region, test.region) == ("hookwell-prod", "eu-west-1", None)
    assert [config.to_settings().sources["stripe"].load_provider().tolerance for config in (prod, test)] == [
        60,
        300,
    ]


def test_stage_must_be_named_only_where_there_are_several(load_toml):
    assert load_toml(f"{SOURCE}[stages.prod]", deployed=True).stage == "prod"
    assert load_toml(SOURCE + STAGES).stage is None
    with pytest.raises(ConfigError, match=r"name a stage \(test, prod\)"):
        load_toml(SOURCE + STAGES, deployed=True)
    with pytest.raises(ConfigError, match="did you mean 'prod'"):
        load_toml(SOURCE + STAGES, "prd")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"retry_delay = [1]\n{SOURCE}", "retry_delay: unknown key; did you mean 'retry_delays'"),
        (f"{SOURCE}tolerence = 5", "sources.stripe: unknown key 'tolerence'; did you mean 'tolerance'"),
        (f"{SOURCE}tolerance = 0", "positive number"),
        (f"{SOURCE}tolerance = 'long'", "sources.stripe.tolerance: .* number"),
        (f"{SOURCE}secret = 'whsec_private'", "hookwell secrets set"),
        (f"{SOURCE}[stages.prod]\nregoin = 'x'", "stage prod: regoin: unknown key"),
        (f"{SOURCE}[processor]\nthreads = 2", "processor.threads: unknown key"),
        (SOURCE.replace('"stripe"', '"strype"'), "did you mean 'stripe'"),
        (SOURCE.replace("sources.stripe", 'sources."a#b"'), "sources.a#b: write it as lower-case letters"),
        (SOURCE.replace(".stripe", ".a-b") + SOURCE.replace(".stripe", ".a_b"), "differ only in - and _"),
        (f'region = "eu-west1"\n{SOURCE}', 'region: write it as a region, such as "eu-west-1"'),
        (SOURCE.replace("provider", "provder"), "is 'provder' a typo"),
        (f"{SOURCE}retry_delays = [1]", "move it above the first"),
        (f"{SOURCE}allow = []", "allow: an empty list"),
        (f"{SOURCE}identity = 'headers:x-id'", "'headers:x-id' is not a selector"),
        (f"{SOURCE}keep = ['items[0].id']", "is not a selector"),
        ("[sources.a]\nprovider = 'token'\nid = '$.id'", "is not a selector"),
        ("", "toml: sources: "),
        ("[sources", "line 2|end of document"),
    ],
)
def test_error_names_the_invalid_key(load_toml, text, message):
    with pytest.raises(ConfigError, match=message) as raised:
        load_toml(text)
    assert "whsec_private" not in str(raised.value)
