"""The botocore session of a deployed function. Handlers create their own, which have none of its limits."""

import os
from pathlib import Path

from botocore.credentials import CredentialResolver, EnvProvider
from botocore.handlers import BUILTIN_HANDLERS, REGISTER_FIRST, REGISTER_LAST
from botocore.loaders import Loader
from botocore.session import Session

BUNDLED_MODELS_DIRECTORY = Path(__file__).with_name("models")
"""Written into each function's bundle: botocore's data, reduced to the operations that Hookwell calls."""


class _BundledModelLoader(Loader):
    BUILTIN_DATA_PATH = str(BUNDLED_MODELS_DIRECTORY)


class LambdaSession(Session):
    """Reads the bundled models, and sets up no event handler or credential source that it would not use."""

    def __init__(self) -> None:
        super().__init__(include_builtin_handlers=False)
        self.register_component("data_loader", _BundledModelLoader())
        self._register_service_handlers()
        if "AWS_ACCESS_KEY_ID" in os.environ:  # it is absent under SnapStart
            self.register_component("credential_provider", CredentialResolver([EnvProvider()]))

    def _register_service_handlers(self) -> None:
        """Register botocore's event handlers, except those for documentation and for absent services."""
        events, services = self.get_component("event_emitter"), self.get_available_services()
        register_by_position = {REGISTER_FIRST: events.register_first, REGISTER_LAST: events.register_last}
        for event_name, handler, *position in BUILTIN_HANDLERS:
            event_type, service_id, *_ = f"{event_name}.*".split(".")
            if event_type != "docs" and service_id.replace("-", "") in ("*", *services):
                (register_by_position[position[0]] if position else events.register)(event_name, handler)
