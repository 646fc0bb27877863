"""Who may reach the service: those who have the token or, if there is none, this machine."""

import hmac
from ipaddress import ip_address

from starlette.requests import Request

from liptell.core.errors import LiptellError
from liptell.serving.refusals import RefusedError
from liptell.serving.settings import Settings, read_settings

TOKEN = "LIPTELL_API_TOKEN"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def credentials() -> dict[str, str]:
    """The headers with which liptell's own commands call a service."""
    token = read_settings().api_token
    return {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}


def check_start(settings: Settings, host: str) -> None:
    """Refuse to start what would be open to all, or slower than was asked for."""
    if not is_loopback(host) and not settings.api_token:
        raise LiptellError(f"Set {TOKEN} before serving on {host}, which other machines can reach.")
    if settings.gpu:
        from liptell.nn.device import best_device

        if best_device().type != "cuda":
            raise LiptellError(
                "A GPU was asked for, and torch finds none. Check the driver, that the container "
                "is given one, and CUDA_VISIBLE_DEVICES."
            )


def check_address(request: Request, settings: Settings) -> None:
    """For every route, however the service was started and whatever it is bound to."""
    if settings.api_token:
        return
    # A proxy, or a page whose domain resolves to loopback, gives itself away in `Host`.
    host = request.headers.get("host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not (is_loopback(request.scope["server"][0]) and is_loopback(name)):
        message = f"Without {TOKEN}, this service answers only on loopback."
        raise RefusedError(401, "unauthorized", message)
    if request.headers.get("origin", f"//{host}").partition("//")[2] != host:
        raise RefusedError(403, "forbidden", f"Without {TOKEN}, other sites' pages are refused.")


def check_token(given: str | None, settings: Settings) -> None:
    if settings.api_token and not hmac.compare_digest(
        (given or "").encode("latin-1"), settings.api_token.get_secret_value().encode()
    ):
        message = "Send the API token as `Authorization: Bearer TOKEN`."
        raise RefusedError(401, "unauthorized", message)
