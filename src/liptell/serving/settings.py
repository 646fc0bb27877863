"""The service's settings. A Bento has no params.yaml, so they come from the environment."""

from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from liptell.core.cores import cores
from liptell.core.schema import explained
from liptell.core.settings import Share

PREFIX = "LIPTELL_"
PACKED_MODEL, NEEDS_GPU = "model", "needs-gpu"
"""Beside service.py, in a Bento."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    model: str = "champion"
    gpu: bool = False
    """Refuse to start without one. One that is there is used either way."""
    poll_seconds: PositiveFloat = 5
    shadow: str | None = None
    shadow_share: Share = 0.1
    api_token: SecretStr | None = None

    max_upload_bytes: PositiveInt = 2 * 2**30
    timeout_seconds: PositiveFloat = 300
    max_requests: PositiveInt = Field(default_factory=lambda: 8 * max(cores(), 2))
    max_jobs: PositiveInt = 50

    retention_days: float = Field(default=90, gt=0, le=36500)
    keep_videos: bool = False

    @field_validator("api_token", mode="before")
    @classmethod
    def _blank_is_none(cls, token: str | None) -> str | None:
        """Secrets made with `echo` end in a newline."""
        return (token or "").strip() or None


def read_settings(**fixed: object) -> Settings:
    with explained(f"The environment ({PREFIX}...)"):
        return Settings(**fixed)  # type: ignore[arg-type]


def packed_settings(folder: Path) -> dict[str, object]:
    """What `liptell build` fixed, if `folder` is a Bento's. No variable changes these."""
    if not (folder / PACKED_MODEL).is_dir():
        return {}
    gpu = {"gpu": True} if (folder / NEEDS_GPU).exists() else {}
    return {"model": str(folder / PACKED_MODEL), **gpu}
