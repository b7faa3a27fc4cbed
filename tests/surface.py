"""Describe everything that is promised. ``python -m tests.surface`` records it."""

import inspect
import re
from pathlib import Path

import numpy as np
import typer

import jointlabel as jl
from jointlabel.cli._app import build_app

RECORD = Path(__file__).with_name("surface.txt")
COMMAND_PAGE = Path(__file__).parent.parent / "docs" / "commands.md"


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def members(name, kind):
    """List the public methods and properties that jointlabel itself gives a class."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("jointlabel")]
    names = {key for base in ours for key in vars(base) if not key.startswith("_")}
    for key in sorted(key for key in names if not key.endswith("_request")):
        member = getattr(kind, key)
        yield f"{name}.{key}{signature(member) if callable(member) else ''}"


def python_surface():
    for name in sorted(jl.__all__):
        exported = getattr(jl, name)
        yield f"{name}{signature(exported)}"
        if inspect.isclass(exported):
            yield from members(name, exported)


def method_surface():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(12, 2)), rng.integers(2, size=(12, 2))
    for name in sorted(jl.list_methods()):
        model = jl.make_model(name)
        for key, value in model.get_params(deep=False).items():
            yield f"{name}: {key}={value!r}"
        yield from members(f"{name}: model", type(model))
        fitted = (key for key in vars(model.fit(X, Y)) if not key.startswith("_"))
        yield from (f"{name}: model.{key}" for key in sorted(fitted) if key.endswith("_"))


def commands():
    return sorted(typer.main.get_command(build_app()).commands.items())


def command_surface():
    for name, command in commands():
        for parameter in command.params:
            flags = " ".join([*parameter.opts, *parameter.secondary_opts])
            yield f"jointlabel {name} {flags} = {parameter.default!r}"


def command_page():
    """Write the command reference from the commands' own help."""
    lines = [
        "# Command reference",
        "",
        "<!-- Written by `python -m tests.surface`. -->",
        "",
        "`--json` writes JSON alone to standard output. Progress and warnings go to standard",
        "error. A mistake gets one message and a non-zero exit status.",
    ]
    reading = {}
    for name, command in commands():
        options = [p for p in command.params if p.opts[0].startswith("-")]
        arguments = [p.name.upper() for p in command.params if p not in options]
        shared = [p for p in options if p.name in inspect.signature(jl.read).parameters]
        shared = [p for p in shared if p.name != "labels"]
        reading |= {p.name: p for p in shared}
        usage = " ".join(["jointlabel", name, *arguments, "[OPTIONS]"])
        lines += ["", f"## {name}", "", f"`{usage}`", "", inspect.cleandoc(command.help)]
        lines += option_table([p for p in options if p not in shared])
        lines += ["", "It also takes the [reading options](#reading-options)."] * bool(shared)
    return "\n".join([*lines, "", "## Reading options", *option_table(reading.values()), ""])


def option_table(options):
    lines = ["", "| Option | Default | Effect |", "|---|---|---|"]
    for option in options:
        flags = ", ".join(f"`{flag}`" for flag in [*option.opts, *option.secondary_opts])
        shown = option.default is not None and option.default is not False and option.default != ""
        default = "required" if option.required else f"`{option.default}`" * shown
        effect = re.sub(r"[|*_<]", r"\\\g<0>", option.help)
        lines.append(f"| {flags} | {default} | {effect} |")
    return lines


def surface():
    return [*python_surface(), *method_surface(), *command_surface()]


if __name__ == "__main__":
    RECORD.write_text("\n".join(surface()) + "\n", encoding="utf-8")
    COMMAND_PAGE.write_text(command_page(), encoding="utf-8")
