"""The request as a JSON Schema, for editors.

Pydantic's own describes a request once it has been read. This one describes it as it is written:
`numNodes`, `90m`, one item in place of a list, and a number where text is meant.
"""

import ast
import inspect
import re
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from stoker.model.addresses import Json
from stoker.model.capacity import RESERVATION_PATH, Capacity, Reservation
from stoker.model.durations import SPELLINGS, format_duration
from stoker.model.fields import IGNORED_KEY, Cidr, Matching, OneOf, Seconds, Section, as_list
from stoker.model.launcher import Launcher
from stoker.model.manifests import Objects
from stoker.model.network import without_api_prefix
from stoker.model.request import LONGEST_LABEL, Label, Request, Version
from stoker.model.storage import MOUNT, Mount
from stoker.model.variables import VARIABLE_NAME, Variables
from stoker.model.workload import PROGRAMS, Workload

_SCALAR = ["string", "number", "boolean"]
_URL = r"(?:(?:https:)?//[a-z]+\.googleapis\.com/(?:compute/\w+/)?)?"
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum"}
_TRUTHS = ("true", "false", "yes", "no", "on", "off", "y", "n", "t", "f", "0", "1")
_VARIABLE = f"(?!STOKER_){VARIABLE_NAME}"


def request_schema() -> Json:
    definitions: Json = {}
    root = _section(Request, definitions)
    root["allOf"] += [
        {
            "anyOf": [
                _has("workload"),
                {"properties": {"cluster": _has("standing")}} | _has("cluster"),
            ]
        },
        {"anyOf": [_has("capacity"), _has("cluster")]},
        {"if": _has("capacity"), "then": _has("compute_type")},
    ]
    # Draft 7 is the newest that the YAML language server reads in full.
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Stoker request"}
    return heading | root | {"definitions": definitions}


def _section(model: type[Section], definitions: Json) -> Json:
    hints, described = get_type_hints(model, include_extras=True), _descriptions(model)
    home = "#" if model is Request else f"#/definitions/{model.__name__}"
    properties, rules = {}, []
    for key, field in model.model_fields.items():
        schema = _value(hints[key], definitions)
        if field.is_required():
            rules.append(_has(key))
        else:
            schema = _or_empty(schema)
        if isinstance(field.default, str | int):
            seconds = hints[key] == Seconds
            schema["default"] = format_duration(int(field.default)) if seconds else field.default
        properties[key] = schema | ({"description": described[key]} if key in described else {})
    # Only the plain spellings are properties, so that an editor offers each key once.
    others = {_other_spellings(key): {"$ref": f"{home}/properties/{key}"} for key in properties}
    rules += _rules(model)
    return {
        "type": "object",
        "properties": properties,
        "patternProperties": others | {f"^(?:{IGNORED_KEY})$": {}},
        "additionalProperties": False,
    } | ({"allOf": rules} if rules else {})


def _rules(model: type[Section]) -> list[Json]:
    if model is Capacity:
        sources = ("reservation", "future_reservation", "provisioning_model")
        return [{"anyOf": [_has(key) for key in sources]}, *_at_most_one(sources[:2])]
    return _at_most_one(PROGRAMS) if model is Workload else []


def _at_most_one(keys: tuple[str, ...]) -> list[Json]:
    given = {"not": {"type": "null"}}
    return [
        {
            "if": {"required": [key], "properties": {key: given}},
            "then": {"properties": {other: {"type": "null"} for other in keys[index + 1 :]}},
        }
        for index, key in enumerate(keys[:-1])
    ]


def _has(key: str) -> Json:
    spelt_plainly = {"propertyNames": {"not": {"pattern": _other_spellings(key)}}}
    return {"if": spelt_plainly, "then": {"required": [key]}}


def _other_spellings(key: str) -> str:
    first, *rest = key.split("_")
    tail = "".join(f"(?:[-_ ]{_any_case(w[0])}|{w[0].upper()}){_any_case(w[1:])}" for w in rest)
    return f"^(?!{key}$){_any_case(first)}{tail}$"


def _any_case(word: str) -> str:
    return "".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word)


def _or_empty(schema: Json) -> Json:
    """A key with no value is as good as none."""
    if "type" in schema:
        kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return schema | {"type": [*kinds, "null"]}
    return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}


def _text(pattern: str) -> Json:
    """Where a number fits the pattern, as 1.30 or 2026 may, it needs no quotes."""
    numeric = any(re.fullmatch(pattern, number) for number in ("1.30", "2026"))
    return {
        "type": ["string", "number"] if numeric else "string",
        "pattern": rf"^\s*(?:{pattern})\s*$",
    }


def _value(hint: Any, definitions: Json) -> Json:
    if special := next((schema for known, schema in _special() if known == hint), None):
        return special
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        (only,) = (each for each in arguments if each is not NoneType)
        return _value(only, definitions)
    if origin is Annotated:
        return _narrowed(_value(arguments[0], definitions), arguments[1:])
    if origin is list:
        return {"type": "array", "items": _value(arguments[0], definitions)}
    if origin is dict:
        keys, values = (_value(each, definitions) for each in arguments)
        names = {"propertyNames": {"pattern": keys["pattern"]}} if "pattern" in keys else {}
        return {"type": "object", "additionalProperties": values} | names
    if issubclass(hint, Section):
        return _reference(hint, definitions)
    if hint is bool:
        return {"anyOf": [{"enum": [True, False]}, {"enum": [0, 1]}, _words(_TRUTHS)]}
    if hint is int:
        return {"type": ["integer", "string"], "pattern": r"^\s*\+?[0-9][0-9_]*\s*$"}
    if hint is float:
        return {"type": ["number", "string"], "pattern": r"^\s*[-+]?[0-9.][0-9._eE+-]*\s*$"}
    return {"type": _SCALAR}


def _reference(model: type[Section], definitions: Json) -> Json:
    if model.__name__ not in definitions:
        definitions[model.__name__] = _section(model, definitions)
    reference = {"$ref": f"#/definitions/{model.__name__}"}
    if model is Mount:
        return {"anyOf": [_text(MOUNT), reference]}
    if model is Launcher:
        return {
            "anyOf": [_value(get_type_hints(model, include_extras=True)["kind"], {}), reference]
        }
    return reference


def _narrowed(schema: Json, marks: tuple[Any, ...]) -> Json:
    """By the validators and the bounds that a type is annotated with."""
    checks = [getattr(mark, "func", None) for mark in marks]
    for check in checks:
        if isinstance(check, OneOf):
            truths = [True, False] * ("true" in check.choices)
            return {"anyOf": [{"enum": [*check.choices, *truths]}, _words(check.choices)]}
    if patterns := [check.pattern for check in checks if isinstance(check, Matching)]:
        also = "".join(rf"(?=(?:{pattern})\s*$)" for pattern in patterns[1:])
        return _text(f"{_URL * (without_api_prefix in checks)}{also}(?:{patterns[0]})")
    kind = schema.get("type")
    size = "Items" if kind == "array" else "Properties" if kind == "object" else "Length"
    names = _BOUNDS | {"min_length": f"min{size}", "max_length": f"max{size}"}
    bounds = [bound for mark in marks for bound in getattr(mark, "metadata", [mark])]
    schema = schema | {
        theirs: getattr(bound, ours)
        for bound in bounds
        for ours, theirs in names.items()
        if hasattr(bound, ours)
    }
    return {"anyOf": [schema["items"], schema]} if as_list in checks else schema


def _words(choices: tuple[str, ...]) -> Json:
    return _text("|".join(_any_case(word).replace("-", "[-_]") for word in choices))


def _special() -> list[tuple[object, Json]]:
    """The types whose validators are code."""
    scalar = {"type": _SCALAR}
    pair = {
        "type": ["string", "object"],
        "pattern": f"^{_VARIABLE}=",
        "required": ["name", "value"],
        "properties": {"name": _text(_VARIABLE), "value": scalar},
        "additionalProperties": False,
    }
    manifest = {"type": "object", "required": ["apiVersion", "kind", "metadata"]}
    part = rf"[0-9]+(?:\.[0-9]+)? ?(?:{'|'.join(map(_any_case, SPELLINGS))}) ?"
    return [
        (Version, {"anyOf": [{"enum": [1, "1"]}]}),
        (Label, scalar | {"minLength": 1, "maxLength": LONGEST_LABEL}),
        (Seconds, _text(f"(?:{part})+") | {"examples": ["90s", "1h30m", "7d"]}),
        (Cidr, _text(r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}/[0-9.]+")),
        (Reservation, _text(_URL + re.sub(r"\?P<\w+>", "?:", RESERVATION_PATH))),
        (Objects, {"anyOf": [{"type": "string"}, manifest, {"type": "array", "items": manifest}]}),
        (
            Variables,
            {
                "type": ["object", "array"],
                "propertyNames": {"pattern": f"^{_VARIABLE}$"},
                "additionalProperties": scalar,
                "items": pair,
            },
        ),
    ]


def _descriptions(model: type[Section]) -> dict[str, str]:
    """The docstrings under its fields, which Python does not keep."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    parent = model.__mro__[1]
    inherited = _descriptions(parent) if issubclass(parent, Section) else {}
    return inherited | {
        ast.unparse(field.target): str(below.value.value)
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(below, ast.Expr)
        and isinstance(below.value, ast.Constant)
    }
