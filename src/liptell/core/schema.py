"""The base of every configuration section and stored record."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel, ConfigDict, ValidationError

from liptell.core.errors import LiptellError


class Record(BaseModel):
    """Immutable, and strict about keys: an unknown one is a mistake, not something to skip."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Published(Record):
    """A record of the HTTP interface. Its fields' docstrings go into the OpenAPI document."""

    model_config = ConfigDict(use_attribute_docstrings=True)


@contextmanager
def explained(source: object, *prefix: str) -> Iterator[None]:
    """Turn a validation failure into a user error that names `source` and each key at fault."""
    try:
        yield
    except ValidationError as error:
        lines = [f"{source} is not valid:"]
        for fault in error.errors():
            key = ".".join(map(str, (*prefix, *fault["loc"]))) or "top level"
            problem = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
            lines.append(f"  {key}: {problem.removeprefix('Value error, ')}")
        raise LiptellError("\n".join(lines)) from None
