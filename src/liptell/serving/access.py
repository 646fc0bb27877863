"""Who may reach the service: this machine, or those who have the token."""

from ipaddress import ip_address

TOKEN = "LIPTELL_API_TOKEN"
"""The environment variable that holds it."""


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
