"""The base class and the field types that the tables in `hookwell.toml` share."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from hookwell.providers.common.selectors import to_list, validate_selector

type Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=40)]
type Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
type OneOrMore[T] = Annotated[
    list[T], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
type Selector = Annotated[str | dict[str, Any], BeforeValidator(validate_selector)]
type Selectors = Annotated[list[Selector], BeforeValidator(to_list)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _validate_numbers(cls, value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        parsed_value = handler(value)
        if is_boolean_read_as_number(value, parsed_value):
            raise ValueError("write a number, not true or false")
        return parsed_value


def is_boolean_read_as_number(value: object, parsed_value: object) -> bool:
    """Return whether pydantic has converted `true` or `false` in `value`, as it does to 1 or 0."""
    pairs = zip(to_list(value), to_list(parsed_value), strict=False)
    return any(isinstance(item, bool) and type(parsed) in (int, float) for item, parsed in pairs)
