"""The table of options in the reference page. `python -m gpu_core.options.reference` prints it."""

import json
from typing import Any

from gpu_core.options.schema import SYNONYMS, Options

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}


def options_table() -> str:
    lines = ["| Option | Values | Default | Meaning |", "|---|---|---|---|"]
    for name, schema in Options.model_json_schema()["properties"].items():
        names = [name, *(synonym for synonym, meaning in SYNONYMS.items() if meaning == name)]
        default = "" if schema["default"] in (None, []) else json.dumps(schema["default"]).strip('"')
        lines.append(f"| `{'`, `'.join(names)}` | {_values(schema)} | {default} | {schema['description']} |")
    return "\n".join(lines)


def _values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", or ".join(_values(choice) for choice in schema["anyOf"] if choice.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return ", ".join(schema.get("enum") or [schema["const"]])
    if schema["type"] == "array":
        return f"list of {_values(schema['items'])}"
    if schema["type"] == "object":
        return "mapping"
    bounds = " and ".join(f"{sign} {int(schema[key]):,}" for key, sign in _BOUNDS.items() if key in schema)
    return f"{schema['type']} {bounds}".strip()


if __name__ == "__main__":
    print(options_table())
