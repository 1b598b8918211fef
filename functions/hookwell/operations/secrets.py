"""A source's secrets in Secrets Manager. They are stored newest first, and ingest accepts any of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from botocore.exceptions import ClientError

from hookwell.aws.clients import get_error_code
from hookwell.aws.secret_cache import SECRET_CACHE_SECONDS
from hookwell.config.settings import Source
from hookwell.domain.errors import OperationError
from hookwell.domain.request_errors import UnusableSecretError
from hookwell.operations.secret_check import SecretChecker
from hookwell.providers import Secret
from hookwell.providers.common.secret import format_secrets, parse_secrets
from hookwell.runtime import Runtime
from hookwell.store.offered_secrets import EncryptedOffer, OfferedSecret


@dataclass(frozen=True)
class SecretState:
    """A snapshot of a source's secrets. A write based on it fails if they have changed since."""

    source: Source
    version_stages: str
    """The version ids and their staging labels, which every write changes."""
    secrets: Sequence[Secret] = ()
    parse_error: str | None = None
    """Why the stored value cannot be parsed."""


class Secrets:
    """Reads and writes secrets. A write raises `OperationError` on an invalid secret or a conflict."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def get_creation_time(self, source: Source) -> float:
        """Return the creation time of the secret of `source`, which is its first deployment."""
        return float(self._describe(source)["CreatedDate"].timestamp())

    def read(self, source: Source) -> SecretState:
        """Return the current secrets of `source`. Raises `OperationError` if it is not deployed."""
        if source.tenants:
            raise OperationError(f"{source.name} has a secret for each tenant; use `hookwell tenants`")
        version_stages = self._get_version_stages(source)  # read first, so never newer than the value
        try:
            value = self._runtime.aws.secretsmanager.get_secret_value(SecretId=self._get_secret_name(source))
        except ClientError as error:
            if get_error_code(error) != "ResourceNotFoundException":  # it has no value yet
                raise
            return SecretState(source, version_stages)
        try:
            return SecretState(source, version_stages, parse_secrets(value.get("SecretString", "")))
        except UnusableSecretError as error:
            return SecretState(source, version_stages, parse_error=str(error))

    def set(self, state: SecretState, secret: Secret) -> None:
        """Replace all secrets in `state` with `secret`."""
        check_secret(state.source, secret)
        self._write(state, [secret])

    def add(self, state: SecretState, secret: Secret) -> None:
        """Add `secret` to those in `state`. Omitted fields are copied from the newest secret."""
        if not state.secrets:
            name = state.source.name
            raise OperationError(f"{name} has no secret to rotate; run `hookwell secrets set {name}`")
        secret = inherit_fields(state.source, secret, state.secrets[0])
        check_secret(state.source, secret)
        if secret in state.secrets:
            raise OperationError(f"{state.source.name} already accepts that secret; nothing was changed")
        self._write(state, [secret, *state.secrets])

    def find_offer(self, source: Source) -> EncryptedOffer | None:
        """Return the offer that waits for adoption. It needs no permission to read secrets."""
        can_have_offer = not source.tenants and source.load_provider().offers_secret
        return self._runtime.store.offered_secrets.get(source.name) if can_have_offer else None

    def get_offer(self, source: Source) -> OfferedSecret:
        """Return the secret that a handshake last delivered. Raises `OperationError` if there is none."""
        encrypted_offer = self.find_offer(source)
        if encrypted_offer and (offer := self._runtime.store.offered_secrets.decrypt(encrypted_offer)):
            return offer
        raise OperationError(
            f"no handshake has offered {source.name} a secret in the last hour; make the provider resend it"
        )

    def adopt(self, state: SecretState, offer: OfferedSecret) -> None:
        """Accept the secret in `offer` as well as those in `state`."""
        if (secret := Secret.of(offer.text)) not in state.secrets:
            (self.add if state.secrets else self.set)(state, secret)
        self._runtime.store.offered_secrets.clear(state.source.name)

    def wait_for_cache_expiry(self) -> None:
        """Sleep until every running ingest function has reloaded its secrets."""
        self._runtime.clock.sleep(SECRET_CACHE_SECONDS + 1)

    def retire(self, state: SecretState, *, newest: bool = False) -> None:
        """Remove all but the newest secret or, with `newest`, only the newest."""
        self._write(state, get_remaining_secrets(state, newest=newest))

    def _write(self, state: SecretState, secrets: Sequence[Secret]) -> None:
        conflict_error = OperationError(
            f"someone else has just changed the secret of {state.source.name}, so this change was not "
            "made; ask them, then run the command again"
        )
        if self._get_version_stages(state.source) != state.version_stages:
            raise conflict_error
        try:
            self._runtime.aws.secretsmanager.put_secret_value(
                SecretId=self._get_secret_name(state.source),
                SecretString=format_secrets(secrets),
                # PutSecretValue has no condition. Writers that read the same state derive the same
                # version id instead, and a version can be written only once.
                ClientRequestToken=str(uuid5(NAMESPACE_OID, state.version_stages)),
            )
        except ClientError as error:
            if get_error_code(error) != "ResourceExistsException":
                raise
            raise conflict_error from None

    def _get_version_stages(self, source: Source) -> str:
        versions = self._describe(source).get("VersionIdsToStages") or {}
        return repr(
            sorted((id, stage) for id, version_stages in versions.items() for stage in version_stages)
        )

    def _describe(self, source: Source) -> Any:
        try:
            return self._runtime.aws.secretsmanager.describe_secret(SecretId=self._get_secret_name(source))
        except ClientError as error:
            if get_error_code(error) != "ResourceNotFoundException":
                raise
            raise OperationError(f"the source {source.name} is not deployed yet; run `cdk deploy`") from None

    def _get_secret_name(self, source: Source) -> str:
        return self._runtime.resources.get_secret_name(source.name)


def get_remaining_secrets(state: SecretState, *, newest: bool) -> Sequence[Secret]:
    """Return the secrets that `retire` would keep. Raises `OperationError` if there are fewer than two."""
    if len(state.secrets) < 2:
        raise OperationError(
            f"{state.source.name} has {'one' if state.secrets else 'no'} secret, so there is none to "
            "retire; `hookwell secrets rotate` adds one"
        )
    return state.secrets[1:] if newest else state.secrets[:1]


def inherit_fields(source: Source, secret: Secret, previous: Secret) -> Secret:
    """Return `secret` with the fields that it omits copied from `previous`."""
    field_names = _get_secret_fields(source)
    inherited_fields = {name: value for name, value in previous.fields.items() if name in field_names}
    return Secret(inherited_fields | dict(secret.fields))


def _get_secret_fields(source: Source) -> Sequence[str]:
    return source.load_provider().secret_fields


def check_secret(source: Source, secret: Secret) -> None:
    """Raise `OperationError` if `source` cannot use `secret`."""
    if reason := SecretChecker(source).find_input_error(secret):
        raise OperationError(f"{reason}; nothing was changed")
