"""OpenAI and Anthropic each enforce a subset of JSON Schema, and refuse a strict schema outside it."""

from collections.abc import Iterator

from shared.wire.json import Json, as_object, decode, encode, objects_in

_NAMED_SUBSCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_LISTED_SUBSCHEMAS = ("anyOf", "allOf", "oneOf", "prefixItems", "items")
_SINGLE_SUBSCHEMAS = ("items", "additionalProperties", "propertyNames", "not", "if", "then", "else")
_REFUSED_BY_OPENAI = frozenset({"allOf", "oneOf", "not"})
_REFUSED_BY_ANTHROPIC = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)
# Anthropic's limits for the strict tools of one request.
_MOST_SCHEMAS = 20
_MOST_OPTIONAL_PROPERTIES = 24
_MOST_UNIONS = 16


def openai_can_enforce(schema: Json) -> bool:
    """In OpenAI's strict mode, each object must forbid extra properties and require all of its own."""
    return all(
        not node.keys() & _REFUSED_BY_OPENAI and (not _is_object(node) or _is_closed_and_required(node))
        for node in subschemas(schema)
    )


def enforceable_by_anthropic(schema: Json) -> Json | None:
    """A copy whose objects allow no extra properties, and whose bounds are moved into descriptions.

    None if an object must allow properties of any name, which Anthropic cannot enforce.
    """
    if any(_is_object(node) and _takes_any_key(node) for node in subschemas(schema)):
        return None
    copy: Json = decode(encode(schema))
    for node in subschemas(copy):
        if _is_object(node):
            node.setdefault("additionalProperties", False)
        if "oneOf" in node and "anyOf" not in node:
            node["anyOf"] = node.pop("oneOf")
        if bounds := [f"{name}: {node.pop(name)}" for name in _REFUSED_BY_ANTHROPIC if name in node]:
            node["description"] = f"{node.get('description') or ''} ({', '.join(bounds)})".lstrip()
    return copy


def anthropic_can_enforce_together(schemas: list[Json]) -> bool:
    nodes = [node for schema in schemas for node in subschemas(schema)]
    return (
        len(schemas) <= _MOST_SCHEMAS
        and sum(len(_optional_properties(node)) for node in nodes) <= _MOST_OPTIONAL_PROPERTIES
        and sum(map(_is_union, nodes)) <= _MOST_UNIONS
    )


def subschemas(schema: Json) -> Iterator[Json]:
    """The schema, and every schema inside it. A caller may change one before the next is yielded."""
    waiting = [schema]
    while waiting:
        node = waiting.pop()
        yield node
        for name, value in node.items():
            if isinstance(value, list):
                if name in _LISTED_SUBSCHEMAS:
                    waiting += objects_in(value)
            elif isinstance(value, dict):
                if name in _NAMED_SUBSCHEMAS:
                    waiting += objects_in(list(value.values()))
                elif name in _SINGLE_SUBSCHEMAS:
                    waiting.append(value)


def _is_object(node: Json) -> bool:
    return node.get("type") == "object" or "properties" in node


def _takes_any_key(node: Json) -> bool:
    return node.get("additionalProperties", "properties" not in node) is not False


def _is_union(node: Json) -> bool:
    return "anyOf" in node or "oneOf" in node or isinstance(node.get("type"), list)


def _is_closed_and_required(node: Json) -> bool:
    return node.get("additionalProperties") is False and not _optional_properties(node)


def _optional_properties(node: Json) -> set[str]:
    required = node.get("required")
    names = set(map(str, required)) if isinstance(required, list) else set()
    return as_object(node.get("properties")).keys() - names
