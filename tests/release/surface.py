"""Lists the public surface, a line for each promise. Run it to write surface.txt anew."""

import hashlib
import inspect
import re
from pathlib import Path

import click

import pqmeter
from pqmeter.main import main
from pqmeter_api.app import create_app
from pqmeter_probes.programs import run_program
from pqmeter_reports.render.frames import TABLES
from pqmeter_store.record import FIELDS

SNAPSHOT = Path(__file__).with_name("surface.txt")
ROOT = Path(__file__).parents[2]


def commands():
    context = click.Context(main)
    return {name: main.get_command(context, name) for name in main.list_commands(context)}


def _flags():
    for name, command in commands().items():
        for parameter in command.params:
            for flag in parameter.opts:
                yield f"pqmeter {name} {flag}{' (required)' * parameter.required}"
                for choice in getattr(parameter.type, "choices", ()):
                    yield f"pqmeter {name} {flag} {choice}"
    for program in ("pqmeter-probe", "pqmeter-server", "pqmeter-certs", "pqmeter-link"):
        for flag in re.findall(r"^  (--[\w-]+)", run_program(program, ["--help"]), re.M):
            yield f"{program} {flag}"


def _type(schema):
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    if "enum" in schema:
        return "|".join(map(str, schema["enum"]))
    return schema.get("$ref", "").rpartition("/")[2] or schema.get("type", "anything")


def _rest():
    described = create_app(store=None).openapi()
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            name = f"{method.upper()} {path}"
            for media_type, reply in route["responses"]["200"].get("content", {}).items():
                yield f"{name} gives {media_type}: {_type(reply.get('schema', {}))}"
            for each in route.get("parameters", ()):
                required = " (required)" * each["required"]
                yield f"{name} takes {each['name']}: {_type(each['schema'])}{required}"
    for model, schema in described["components"]["schemas"].items():
        for field, kind in schema.get("properties", {}).items():
            yield f"JSON {model}.{field}: {_type(kind)}"


def _data():
    for field in FIELDS:
        yield f"record {field.name}: {field.kind}{' (required)' * field.required}"
        yield from (f"record {field.name} {choice}" for choice in field.choices)
    for path in (ROOT / "migrations").glob("*.sql"):
        yield f"migration {path.name} {hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"


def _python():
    for name in pqmeter.__all__:
        yield f"python pqmeter.{name}"
        if inspect.isfunction(function := getattr(pqmeter, name)):
            yield from (f"python {name}({p})" for p in inspect.signature(function).parameters)
    for table, (_, columns) in TABLES.items():
        yield from (f"table {table}.{name}: {kind}" for name, kind in columns.items())


def _each_choice(line):
    """A line for each value of a choice, so that adding one removes no line."""
    before, *choice = re.split(r"(\w+(?:\|\w+)+)", line, maxsplit=1)
    return [before + each + choice[1] for each in choice[0].split("|")] if choice else [line]


def surface():
    lines = (*_flags(), *_rest(), *_data(), *_python())
    return {each for line in lines for each in _each_choice(line)}


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(surface())))
