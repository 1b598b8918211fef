"""The fields of a file that `hookwell events export` writes."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from hookwell.domain.keys import check_stored_tenant, normalize_identifier
from hookwell.domain.payload import Format

_Identifier = Annotated[str, Field(min_length=1), AfterValidator(normalize_identifier)]


class ExportedResponse(BaseModel):
    model_config = ConfigDict(extra="forbid")

    responder: _Identifier
    status: int
    body: str
    headers: dict[str, str] = {}
    fallback: bool = False


class ExportFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    hookwell_event: Literal[1]
    source: _Identifier
    tenant: Annotated[str, AfterValidator(check_stored_tenant)] | None = None
    id: _Identifier
    type: _Identifier
    subject: _Identifier | None = None
    occurred_at: AwareDatetime | None = None
    received_at: AwareDatetime
    headers: dict[str, str] = {}
    format: Format = "json"
    response: ExportedResponse | None = None
    body_encoding: Literal["text", "base64"] = "text"
    body: str
