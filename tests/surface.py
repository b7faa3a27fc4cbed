"""Everything that is promised. ``python -m tests.surface`` adds what is new to the record."""

import ast
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import typer

import jointlabel as jl
from jointlabel.cli._app import build_app

RECORD = Path(__file__).with_name("surface.txt")
COMMAND_PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
CALL = re.compile(r"([^(=]+)(\(.*\))")


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return re.sub(r"<.*?>+", "...", str(inspect.Signature(bare)))


def members(name, kind):
    """List the public methods and properties that jointlabel itself gives a class."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("jointlabel")]
    names = {key for base in ours for key in vars(base) if not key.startswith("_")}
    for key in sorted(key for key in names if not key.endswith("_request")):
        member = getattr(kind, key)
        yield f"{name}.{key}{signature(member) if callable(member) else ''}"


def exports(package):
    prefix = f"{package.__name__}.".removeprefix("jointlabel.")
    for name in sorted(getattr(package, "__all__", [])):
        exported, path = getattr(package, name), prefix + name
        home = str(getattr(exported, "__module__", ""))
        described = callable(exported) and home.startswith("jointlabel")
        if not described or (prefix and getattr(jl, name, None) is exported):
            yield path
        elif inspect.isclass(exported):
            yield path if issubclass(exported, Exception | dict) else path + signature(exported)
            yield from members(path, exported)
        else:
            yield path + signature(exported)


def python_surface():
    yield from exports(jl)
    for folder in pkgutil.walk_packages(jl.__path__, "jointlabel."):
        if folder.ispkg:
            yield from exports(import_module(folder.name))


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


def parameters(written):
    """Return the positional names and each parameter's default, from a signature as text."""
    given = ast.parse(f"def f{written}: ...").body[0].args
    positional = [each.arg for each in given.posonlyargs + given.args]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults + given.kw_defaults
    names = positional + [each.arg for each in given.kwonlyargs]
    found = {
        name: value and ast.unparse(value) for name, value in zip(names, defaults, strict=True)
    }
    return positional, found | {
        stars: "" for stars in ("*", "**") if re.search(rf"[( ]{re.escape(stars)}\w", written)
    }


def takes_every_call(new, old):
    """Tell whether the signature ``new`` takes every call that ``old`` took, to the same effect."""
    (new_order, new_defaults), (old_order, old_defaults) = parameters(new), parameters(old)
    return (
        new_order[: len(old_order)] == old_order
        and old_defaults.keys() <= new_defaults.keys()
        and all(value in (None, new_defaults[name]) for name, value in old_defaults.items())
        and all(name in old_defaults for name, value in new_defaults.items() if value is None)
    )


def broken_promises(record, current):
    """Return the lines of the record that the current surface does not keep."""
    calls = dict(match.groups() for match in map(CALL.fullmatch, current) if match)

    def is_kept(line):
        if match := CALL.fullmatch(line):
            return match[1] in calls and takes_every_call(calls[match[1]], match[2])
        return line in calls

    present = set(current)
    return [line for line in record if line not in present and not is_kept(line)]


if __name__ == "__main__":
    recorded = set(RECORD.read_text("utf-8").splitlines())
    with RECORD.open("a", encoding="utf-8") as record:
        record.writelines(f"{line}\n" for line in surface() if line not in recorded)
    COMMAND_PAGE.write_text(command_page(), encoding="utf-8")
