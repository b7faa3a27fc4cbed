"""``jointlabel serve``."""

from .._console import show
from .._listening import AllowHost, Host, Port, Token
from .._models import Model, Trust, trusted_types


def command(
    model: Model,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    token: Token = None,
    allow_host: AllowHost = None,
    trust: Trust = None,
) -> None:
    """Tag rows over HTTP, for a helpdesk or Label Studio."""
    from ...server import serve

    serve(
        model,
        host=host,
        port=port,
        token=token,
        allow_host=allow_host or (),
        trust=trusted_types(trust),
        on_ready=lambda address: show(f"Serving at {address}\nPress Ctrl-C to stop."),
    )
