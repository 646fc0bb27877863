"""Telling a chat service, or any other, how a run ended."""

import html
import json
import os
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from liptell.core.errors import LiptellError

WEBHOOK = "LIPTELL_WEBHOOK_URL"
"""The environment variable that holds its address. That is a secret, so no message shows it."""
SECONDS = 10


def webhook_url() -> str:
    url = os.environ.get(WEBHOOK, "").strip()
    if url and not url.startswith(("http://", "https://")):
        raise LiptellError(f"{WEBHOOK} is not an http or https address.")
    return url


def notify(text: str, **fields: object) -> None:
    if url := webhook_url():
        # Chat services read <...> as a link or a mention.
        body = json.dumps({"text": html.escape(text, quote=False), **fields}).encode()
        try:  # not with httpx, which logs the address
            request = Request(url, body, {"Content-Type": "application/json"})
            urlopen(request, timeout=SECONDS).close()
        except (OSError, HTTPException, ValueError) as error:
            cause = error.code if isinstance(error, HTTPError) else type(error).__name__
            raise LiptellError(f"The webhook failed ({cause}).") from None
