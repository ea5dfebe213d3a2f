"""The server's socket, which other machines may reach only if there is a token."""

import ipaddress
import socket

from recli.shared.errors import InputError


def listen(host: str, port: int, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"Other machines could reach {host}. Put a long secret in RECLI_SERVE_TOKEN, which "
                "clients then send as a bearer token, or leave out --host."
            )
        return socket.create_server(address[:2], family=family)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {reason}. Change --host or --port."
        ) from None


def host_of(listener: socket.socket) -> str:
    host = listener.getsockname()[0]
    return f"[{host}]" if ":" in host else host


def address_of(listener: socket.socket) -> str:
    return f"http://{host_of(listener)}:{listener.getsockname()[1]}/"
