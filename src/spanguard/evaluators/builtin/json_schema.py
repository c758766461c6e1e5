"""Users' JSON Schemas. References are never fetched, and patterns run on RE2."""

import copy
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from spanguard.common.errors import UsageError
from spanguard.common.text import well_formed
from spanguard.evaluators.builtin.text import canonical_json
from spanguard.evaluators.builtin.user_pattern import user_pattern


class JsonSchema:
    """A checked schema and its validator."""

    def __init__(self, schema: Any, where: str) -> None:
        """Raises UsageError, starting with `where`, for a schema that cannot be used."""
        if not isinstance(schema, dict | bool):
            raise UsageError(f"{where}: a JSON Schema is an object")
        schema = copy.deepcopy(schema)
        try:
            draft: Any = validators.validator_for(schema, default=Draft202012Validator)
            draft.check_schema(schema, format_checker=None)
            resource = Resource.from_contents(schema, default_specification=DRAFT202012)
            parts = list(_checked_parts(resource, Registry().resolver_with_root(resource)))
        except SchemaError as error:
            raise UsageError(f"{where}: not a JSON Schema: {error.json_path}: {error.message}") from None
        except Unresolvable:
            raise UsageError(f"{where}: a $ref leads outside the schema or nowhere; put its target in $defs") from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise UsageError(f"{where}: {error}") from None
        if {"patternProperties", "unevaluatedProperties"} <= {key for part in parts for key in part}:
            raise UsageError(f"{where}: with patternProperties, use additionalProperties, not unevaluatedProperties")
        for part in parts:
            part.pop("$schema", None)  # on meeting it, jsonschema would go back to its own keywords
        self._validator = validators.extend(draft, _KEYWORDS)(schema, registry=Registry())  # type: ignore[no-untyped-call]

    def problem(self, value: Any) -> str:
        """Where and why the value does not fit, without quoting it. Empty if it fits."""
        try:
            first = next(self._validator.iter_errors(value), None)
        except RecursionError:
            return "it is nested too deeply"
        if first is None:
            return ""
        error = best_match([first])
        why = error.message if error.validator == "required" else f"fails '{error.validator or 'false'}'"
        return f"{error.json_path[:200]}: {why}"


def _checked_parts(resource: Resource[Any], resolver: Any) -> Iterator[dict[str, Any]]:
    """Each subschema, once its references and patterns are known to work."""
    part = resource.contents
    if not isinstance(part, dict):
        return
    for keyword in ("$ref", "$dynamicRef"):
        if keyword in part:
            resolver.lookup(part[keyword])
    for pattern in (part.get("pattern", ""), *part.get("patternProperties", ())):
        user_pattern(pattern)
    yield part
    for inner in resource.subresources():
        yield from _checked_parts(inner, resolver.in_subresource(inner))


def _occurs(pattern: str, text: str) -> bool:
    return user_pattern(pattern).search(well_formed(text)) is not None


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _occurs(pattern, value):
        yield ValidationError("does not match")


def _pattern_properties(validator: Any, patterns: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    for key in value if isinstance(value, dict) else ():
        for pattern, inner in patterns.items():
            if _occurs(pattern, key):
                yield from validator.descend(value[key], inner, path=key, schema_path=pattern)


def _additional_properties(validator: Any, inner: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    for key in value if isinstance(value, dict) else ():
        if key in schema.get("properties", ()) or any(_occurs(p, key) for p in schema.get("patternProperties", ())):
            continue
        if inner is False:
            yield ValidationError("is not allowed", path=[key])
        else:
            yield from validator.descend(value[key], inner, path=key)


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Any) -> Iterator[ValidationError]:
    """jsonschema's own compares each object with every other."""
    if wanted and isinstance(value, list) and len(set(map(canonical_json, value))) < len(value):
        yield ValidationError("has repeated items")


_KEYWORDS = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "uniqueItems": _unique_items,
}
