// Programs that score one row. Names and values are users' text, so each is quoted for its language.

import { keysAreOn } from "../../lib/api.js";

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// JSON's strings and numbers are Python's too.
const PYTHON_WORDS = new Map([[null, "None"], [true, "True"], [false, "False"]]);
const pythonValue = (value) => PYTHON_WORDS.get(value) ?? JSON.stringify(value);

const entries = (row, write) => Object.entries(row).map(([name, value]) => `    ${write(name)}: ${write(value)}`).join(",\n");

export function curlSnippet(reference, row) {
  const body = `{"rows": [{\n${entries(row, JSON.stringify)}\n  }]}`;
  return [
    "curl -X POST",
    shellWord(`${location.origin}/v1/models/${reference}/predict`),
    ...(keysAreOn ? ['-H "Authorization: Bearer $BOOSTYARD_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d ${shellWord(body)}`,
  ].join(" \\\n  ");
}

export function pythonSnippet(reference, row) {
  return [
    "from boostyard import Client",
    "",
    `client = Client(${pythonValue(location.origin)})${keysAreOn ? "  # It reads BOOSTYARD_API_KEY." : ""}`,
    `model = client.model(${pythonValue(reference)})`,
    `row = {\n${entries(row, pythonValue)},\n}`,
    "print(model.predict([row]))",
  ].join("\n");
}
