"""What a client of an older version may rely on. A later version may add, and may not take away."""

from collections.abc import Iterator
from typing import Any

from tests.support.deployment import Json

_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")


def known_part(new: Any, old: Any) -> Any:
    """`new` without the members that were added since `old`."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: known_part(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [known_part(*pair) for pair in zip(new, old, strict=True)]
    return new


class Promises:
    """Compares two OpenAPI documents. What was a valid request must still be one, and a reply must keep its shape."""

    def __init__(self, old: Json, new: Json) -> None:
        self._old, self._new = old, new

    def broken(self) -> Iterator[str]:
        for path, operations in self._old["paths"].items():
            for method, old in operations.items():
                where = f"{method.upper()} {path}"
                if (new := self._new["paths"].get(path, {}).get(method)) is None:
                    yield f"{where} is gone"
                    continue
                yield from self._schema(_parameters(old), _parameters(new), where, sent=True)
                yield from self._body(old.get("requestBody", {}), new.get("requestBody", {}), where, sent=True)
                for status, reply in old["responses"].items():
                    if status in new["responses"]:
                        yield from self._body(reply, new["responses"][status], f"{where} {status}", sent=False)
                    elif status.startswith("2"):
                        yield f"{where} {status} is gone"

    def _body(self, old: Json, new: Json, where: str, *, sent: bool) -> Iterator[str]:
        if new.get("required") and not old.get("required"):
            yield f"{where} now needs a body"
        for media, body in old.get("content", {}).items():
            if media in new.get("content", {}):
                yield from self._schema(body.get("schema", {}), new["content"][media].get("schema", {}), where, sent)
            else:
                yield f"{where} {media} is gone"

    def _schema(self, old: Json, new: Json, where: str, sent: bool) -> Iterator[str]:
        """Each form that the sender may use must fit one that the receiver knows."""
        olds, news = _forms(old, self._old), _forms(new, self._new)
        choices = [[(o, n) for n in news] for o in olds] if sent else [[(o, n) for o in olds] for n in news]
        for pairs in choices:
            yield from min((list(self._form(*pair, where, sent)) for pair in pairs), key=len)

    def _form(self, old: Json, new: Json, where: str, sent: bool) -> Iterator[str]:
        sender, receiver = (old, new) if sent else (new, old)
        if receiver.get("type") not in (None, sender.get("type")):
            yield f"{where} changed its type"
            return
        if sent and not _accepts_as_much(old, new):
            yield f"{where} accepts less"
        for name in sorted(set(receiver.get("required", ())) - set(sender.get("required", ()))):
            yield f"{where}.{name} is {'now required' if sent else 'no longer always given'}"
        for name, member in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self._schema(member, new["properties"][name], f"{where}.{name}", sent)
            else:
                yield f"{where}.{name} is gone"
        for inner in ("items", "additionalProperties"):
            if isinstance(old.get(inner), dict) and isinstance(new.get(inner), dict):
                yield from self._schema(old[inner], new[inner], f"{where}[]", sent)


def _accepts_as_much(old: Json, new: Json) -> bool:
    before, after = (schema.get("enum", [schema["const"]] if "const" in schema else None) for schema in (old, new))
    return (
        (after is None or (before is not None and set(before) <= set(after)))
        and all(bound in old and old[bound] <= new[bound] for bound in _UPPER_BOUNDS if bound in new)
        and all(bound in old and old[bound] >= new[bound] for bound in _LOWER_BOUNDS if bound in new)
        and new.get("pattern") in (None, old.get("pattern"))
    )


def _parameters(operation: Json) -> Json:
    """As the members of one object."""
    parameters = {f"{each['in']}:{each['name']}": each for each in operation.get("parameters", ())}
    return {
        "properties": {name: each["schema"] for name, each in parameters.items()},
        "required": [name for name, each in parameters.items() if each.get("required")],
    }


def _forms(schema: Json, document: Json) -> list[Json]:
    if "$ref" in schema:
        return _forms(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], document)
    alternatives = schema.get("anyOf", schema.get("oneOf"))
    return [form for each in alternatives for form in _forms(each, document)] if alternatives else [schema]
