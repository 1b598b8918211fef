"""How a payload becomes the `Data` of `Event[Data]`."""

import sys
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeIs

from hookwell.domain.payload import Payload

if TYPE_CHECKING:
    from pydantic import ValidationError

type Parser = Callable[[Any], object]


class UnsupportedDataTypeError(Exception):
    """The message is pydantic's."""


def build_payload_parser(data_type: Any, parsers: Mapping[Any, Parser]) -> Callable[[Payload], Any]:
    """Return the function that converts a payload to `data_type`: one of `parsers`, or else pydantic's.

    Raises:
        UnsupportedDataTypeError: If `data_type` has no parser, and pydantic cannot validate it.
    """
    if data_type is Any:
        return attrgetter("data")
    if isinstance(data_type, type) and (parser := parsers.get(data_type) or _find_sdk_parser(data_type)):
        return lambda payload: parser(payload.data)
    from pydantic import PydanticUserError, TypeAdapter  # lazy: an app without models never needs pydantic

    try:
        adapter = TypeAdapter(data_type)
    except PydanticUserError as error:
        raise UnsupportedDataTypeError(str(error)) from None
    return lambda payload: adapter.validate_python(payload.exact_data)


def is_validation_error(error: BaseException) -> TypeIs[ValidationError]:
    """Return whether `error` is pydantic's `ValidationError`, without importing pydantic."""
    return isinstance(error, getattr(sys.modules.get("pydantic_core"), "ValidationError", ()))


def _find_sdk_parser(data_type: type) -> Parser | None:
    stripe = sys.modules.get("stripe")  # a handler that names its class has imported it
    if stripe and data_type is getattr(stripe, "Event", None):
        return lambda data: stripe.Event.construct_from(data, stripe.api_key)
    return None
