"""What a check finds."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    status: Literal["ok", "off", "warning", "error"]
    """`off` is for what is optional and not in use."""
    detail: str
    fix: str | None = None
