"""The flags of the commands that run a server."""

from typing import Annotated

import typer

Host = Annotated[
    str, typer.Option(metavar="H", help="The address to listen on. Only loopback needs no token.")
]
Port = Annotated[int, typer.Option(metavar="N", help="The port. 0 takes any free one.")]
Token = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT",
        envvar="JOINTLABEL_TOKEN",
        help="What callers must send, as a bearer token or a password.",
    ),
]
AllowHost = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Answer to this host name too. May be repeated."),
]
