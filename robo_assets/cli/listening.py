"""What `ui` and `review` share: a port to listen on."""

import ipaddress
import socket

import click

from robo_assets.core.errors import RoboAssetsError


def listen(server: str, host: str, port: int) -> socket.socket:
    """`server` names it in messages."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as cause:
        raise RoboAssetsError(
            f"{server} cannot listen on {host}:{port} ({cause.strerror}). Choose another --port."
        ) from None
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        click.echo(
            f"warning: {server} has no login, and other machines can reach {host}.", err=True
        )
    return listener
