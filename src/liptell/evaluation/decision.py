"""What the gate decided, and why."""

from typing import Literal, Self

from liptell.core.schema import Record

Outcome = Literal["passed", "failed", "not judged"]


class Check(Record):
    topic: str
    outcome: Outcome
    finding: str


class Decision(Record):
    passed: bool
    reasons: list[str]
    """Why not."""
    checks: list[Check]
    champion: int | None = None
    """The version that the candidate was compared with."""

    @classmethod
    def of(cls, checks: list[Check], champion: int | None = None) -> Self:
        reasons = [check.finding for check in checks if check.outcome == "failed"]
        return cls(passed=not reasons, reasons=reasons, checks=checks, champion=champion)


def require(topic: str, holds: bool, finding: str) -> Check:
    return Check(topic=topic, outcome="passed" if holds else "failed", finding=finding)


def not_judged(topic: str, finding: str) -> Check:
    return Check(topic=topic, outcome="not judged", finding=finding)


def at_least(topic: str, name: str, value: float | None, floor: float) -> Check:
    if value is None:
        return require(topic, False, f"{name} could not be measured")
    side = "at least" if value >= floor else "under"
    return require(topic, value >= floor, f"{name} is {value:.3f}, {side} {floor:.3g}")


def at_most(topic: str, name: str, value: float | None, ceiling: float) -> Check:
    if value is None:
        return require(topic, False, f"{name} could not be measured")
    side = "at most" if value <= ceiling else "over"
    return require(topic, value <= ceiling, f"{name} is {value:.3f}, {side} {ceiling:.3g}")
