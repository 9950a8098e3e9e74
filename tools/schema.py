"""Generates the report's JSON Schema from its types: python tools/schema.py > stepsel/report.schema.json"""

import json
import types
import typing

from stepsel.records.report import SCHEMA_VERSION, Report

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def describe(kind, definitions):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is typing.Any:
        return {}
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in (types.UnionType, typing.Union):
        options = [describe(argument, definitions) for argument in arguments]
        if any("type" not in option for option in options):
            return {"anyOf": options}
        return {key: value for option in options for key, value in option.items()} | {
            "type": [option["type"] for option in options]
        }
    if origin is list:
        return {"type": "array", "items": describe(arguments[0], definitions)}
    if origin is dict:
        return {"type": "object", "additionalProperties": describe(arguments[1], definitions)}
    definitions[kind.__name__] = record(kind, definitions)
    return {"$ref": f"#/$defs/{kind.__name__}"}


def record(kind, definitions):
    fields = typing.get_type_hints(kind)
    return {
        "type": "object",
        "required": [name for name in fields if name in kind.__required_keys__],
        "properties": {name: describe(field, definitions) for name, field in fields.items()},
    }


def generate():
    definitions = {}
    body = record(Report, definitions)
    body["properties"]["schema_version"] = {"const": SCHEMA_VERSION}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "stepsel report"}
    return head | body | {"$defs": definitions}


if __name__ == "__main__":
    print(json.dumps(generate(), indent=1))
