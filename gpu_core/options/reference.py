"""The tables of the reference page. `python -m gpu_core.options.reference` prints them."""

import json
from typing import Any

from gpu_core.options.parsing import FIXED_OPTIONS, LOGGING_OPTIONS, REFUSED_BECAUSE, UNBUILT_VALUES
from gpu_core.options.schema import SYNONYMS, Options

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_NOT_IN_CATBOOST = {
    "auto_iterations", "average_permutations", "calibrate_quantiles", "crossed_columns", "deepen_after", "threshold",
}  # fmt: skip


def options_table() -> str:
    lines = ["| Option | Values | Default | Meaning |", "|---|---|---|---|"]
    for name, schema in Options.model_json_schema()["properties"].items():
        names = [name, *(synonym for synonym, meaning in SYNONYMS.items() if meaning == name)]
        default = "" if schema["default"] in (None, []) else json.dumps(schema["default"]).strip('"')
        lines.append(f"| `{'`, `'.join(names)}` | {_values(schema)} | {default} | {schema['description']} |")
    return "\n".join(lines)


def support_table() -> str:
    """Every training option of CatBoost's, grouped by whether it is supported, dropped or refused."""
    by_status = {"Supported": sorted(Options.model_fields.keys() - UNBUILT_VALUES.keys() - _NOT_IN_CATBOOST)}
    for name, values in UNBUILT_VALUES.items():
        by_status[f"Supported, but for values that are not built: {', '.join(map(str, values))}"] = [name]
    by_status["Dropped with a warning. They concern logs and files, and cannot change a model."] = sorted(
        LOGGING_OPTIONS
    )
    for name, reason in REFUSED_BECAUSE.items():
        exception = f", except as `{json.dumps(FIXED_OPTIONS[name])}`" if name in FIXED_OPTIONS else ""
        by_status.setdefault(f"Refused{exception}. {reason}", []).append(name)
    rows = (f"| `{'`, `'.join(names)}` | {status} |" for status, names in by_status.items())
    return "\n".join(["| CatBoost's option | Here |", "|---|---|", *rows])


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
    print(options_table(), support_table(), sep="\n\n")
