"""The comparison of OpenAPI documents tells an addition from a break."""

import pytest

from tests.compatibility.promises import Promises, known_part

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def thing(required=(), **members):
    return {"type": "object", "properties": members, "required": required}


def document(request, reply):
    def body(name):
        return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}

    operation = {"requestBody": body("Request"), "responses": {"200": body("Reply")}}
    return {"paths": {"/a": {"post": operation}}, "components": {"schemas": {"Request": request, "Reply": reply}}}


@pytest.mark.parametrize(
    ("old", "new", "breaks_request", "breaks_reply"),
    [
        (thing(a=TEXT), thing(a=TEXT, b=TEXT), False, False),
        (thing(a=TEXT), thing(), True, True),
        (thing(a=TEXT), thing(a=NUMBER), True, True),
        (thing(a=TEXT), thing(["a"], a=TEXT), True, False),
        (thing(["a"], a=TEXT), thing(a=TEXT), False, True),
        (TEXT, {"anyOf": [TEXT, {"type": "null"}]}, False, True),
        ({"enum": ["a", "b"]}, {"const": "a"}, True, False),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, False, False),
        ({"maximum": 9}, {"maximum": 8}, True, False),
        ({"minimum": 1}, {"minimum": 0}, False, False),
        ({"type": "array", "items": TEXT}, {"type": "array", "items": NUMBER}, True, True),
    ],
)
def test_change_breaks_only_the_side_that_relied_on_it(old, new, breaks_request, breaks_reply) -> None:
    assert any(Promises(document(old, {}), document(new, {})).broken()) == breaks_request
    assert any(Promises(document({}, old), document({}, new)).broken()) == breaks_reply


def test_removed_route_is_named() -> None:
    assert list(Promises(document({}, {}), {"paths": {}}).broken()) == ["POST /a is gone"]


def test_reply_may_gain_members_and_not_lose_them() -> None:
    old = {"items": [{"a": 1}]}
    assert known_part({"items": [{"a": 1, "b": 2}], "c": 3}, old) == old
    assert known_part({"items": [{"b": 2}]}, old) != old
