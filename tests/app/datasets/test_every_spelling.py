"""However a table was saved, it is the same table."""

import csv
import random
import unicodedata
from datetime import UTC, date, datetime, timedelta
from functools import partial

import pyarrow as pa
import pytest

from tests.support.saving import (
    as_arrow,
    as_json_lines,
    as_parquet,
    as_records,
    as_text,
    as_xlsx,
    gzipped,
    rows_of,
    zipped,
    zstd_compressed,
)

WORDS = ["Zürich", "NA", "São Paulo", 'a "b"', "x, y; z", "two\nlines", "5 €", "a|b"]
MAKERS = {
    "amount": lambda rng: rng.randrange(-2_000_000, 200_000_000) / 100,
    "count": lambda rng: rng.randrange(-50, 900),
    "member": lambda rng: rng.random() < 0.5,
    "city": lambda rng: rng.choice(WORDS),
    "zip": lambda rng: f"0{rng.randrange(1230, 1236)}",
    "joined": lambda rng: date(2023, 1, 1) + timedelta(rng.randrange(700)),
    "seen": lambda rng: datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(30_000_000)),
}
DATES = [
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%Y/%m/%d",
    "%d-%m-%Y",
    "%m/%d/%y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%b %d, %Y",
]
TIMES = [
    {"time": "%Y-%m-%d %H:%M:%S"},
    {"time": "%Y-%m-%d %H:%M:%S UTC"},
    {"time": "%Y-%m-%dT%H:%M:%S.%fZ"},
    {"time": "%Y-%m-%dT%H:%M:%S+05:30", "zone_hours": 5.5},
    {"time": "%Y-%m-%d %H:%M:%S%z", "zone_hours": -8},
    {"time": "%Y-%m-%d %H:%M:%S+02", "zone_hours": 2},
    {"time": "%d.%m.%Y %H:%M:%S"},
    {"time": "%m/%d/%Y %I:%M:%S %p"},
]
# Each group holds alternatives.
SPELLINGS = [
    [{"separator": separator} for separator in ";\t|"],
    [{"encoding": encoding} for encoding in ("utf-8-sig", "utf-16", "cp1252")],
    [{"line_end": "\r\n"}, {"line_end": "\r"}],
    [{"last_line_end": False}],
    [{"quoting": csv.QUOTE_ALL}],
    [
        {"decimal_mark": mark, "thousands": thousands}
        for mark, thousands in [(",", ""), ".,", ",.", ", ", ",\xa0", ".'"]
    ],
    [{"missing": word} for word in ("NA", "n/a", "NULL", "NaN", "None", "#N/A", "?", "nUlL")],
    [{"truth": words} for words in [("FALSE", "TRUE"), ("False", "True"), ("F", "T")]],
    [{"date": form} for form in DATES[1:]],
    TIMES,
    [{"title": "Customers of 2024"}],
    [{"padding": "  "}],
    [{"index": True}],
    [{"empty_column": True}],
    [{"empty_rows": True}],  # It has a test of its own.
]
FORMATS = {
    "parquet": as_parquet,
    "arrow file": as_arrow,
    "arrow stream": partial(as_arrow, open_writer=pa.ipc.new_stream),
    "json lines": as_json_lines,
    "xlsx": as_xlsx,
    "csv": as_text,
}
WRAPPERS = [gzipped, zstd_compressed, zipped]


def random_columns(rng, kinds, rows):
    """Only the first column is full, so that no row is empty."""
    return {
        name: [None if position and rng.random() < 0.1 else MAKERS[kind](rng) for _ in range(rows)]
        for position, (name, kind) in enumerate(kinds.items())
    }


def customers():
    """Each column has a say in the target, so that a misread one changes the predictions."""
    table = random_columns(random.Random(0), {kind: kind for kind in MAKERS}, 120)
    ranks = [sorted({value for value in values if value is not None}) for values in table.values()]
    shares = [
        [0 if value is None else rank.index(value) / len(rank) for value, rank in zip(row, ranks, strict=True)]
        for row in rows_of(table)
    ]
    return table | {"y": [round(sum(row), 2) for row in shares]}


TABLE = customers()


@pytest.fixture(scope="module")
def clean(service):
    return Reference(service, TABLE)


class Reference:
    """The model of a table that came with its types."""

    def __init__(self, service, table):
        self.service = service
        self.model = service.train(service.upload(as_parquet(table)), iterations=25).model
        self.route = service.serve(self.model)
        self.scores = service.predict(self.route, as_records(table))["raw"]

    def check(self, content, **options):
        dataset = self.service.upload(content, **options)
        assert self.service.train(dataset, iterations=25).model.fingerprint == self.model.fingerprint
        assert self.service.predict(self.route, content, **options)["raw"] == self.scores


def test_every_column_counts_in_the_model(clean):
    assert {name for name, share in clean.model.importance().items() if share > 0} == set(MAKERS)


@pytest.mark.slow
@pytest.mark.parametrize("spelling", [spelling for group in SPELLINGS[:-1] for spelling in group], ids=str)
def test_every_spelling_gives_one_fingerprint_and_the_same_predictions(clean, spelling):
    clean.check(as_text(TABLE, **spelling))


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [bytes, *WRAPPERS])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_one_fingerprint_and_the_same_predictions(clean, name, wrap):
    clean.check(wrap(FORMATS[name](TABLE)))


def test_empty_rows_are_left_out_of_training_but_keep_their_place_among_predictions(clean):
    dataset = clean.service.upload(content := as_text(TABLE, empty_rows=True))
    assert clean.service.train(dataset, iterations=25).model.fingerprint == clean.model.fingerprint
    reply = clean.service.predict(clean.route, content)
    assert reply["raw"][:1] + reply["raw"][2:-1] == clean.scores
    for warnings in (dataset["warnings"], reply["warnings"]):
        assert any("every cell empty" in warning and warning.endswith(": 2.") for warning in warnings)


def test_yes_and_no_are_booleans_in_a_numeric_column(clean):
    content = as_text(TABLE, truth=("No", "YES"))
    dataset = clean.service.upload(content, column_types={"member": "numeric"})
    assert clean.service.train(dataset, iterations=25).model.fingerprint == clean.model.fingerprint
    assert clean.service.predict(clean.route, content)["raw"] == clean.scores


@pytest.mark.parametrize("missing", ["", "NA"])
def test_a_feature_of_yes_and_no_gives_the_model_of_booleans(clean, missing):
    content = as_text(TABLE, truth=("No", "YES"), missing=missing).replace(b"YES", b"yes", 5)
    clean.check(content)
    stored = clean.service.table(clean.service.upload(content))
    assert clean.model.predict_raw(stored).tolist() == clean.scores


def test_decomposed_accents_are_the_same_table(service):
    table = {"größe" if name == "amount" else name: values for name, values in TABLE.items()}
    reference = Reference(service, table)

    def decomposed(value):
        return unicodedata.normalize("NFD", value) if isinstance(value, str) else value

    table = {decomposed(name): list(map(decomposed, values)) for name, values in table.items()}
    for save in (as_text, as_parquet, as_json_lines):
        reference.check(save(table))
    assert service.predict(reference.route, as_records(table))["raw"] == reference.scores
    dataset = service.upload(as_text(table), column_types={decomposed("größe"): "numeric"})
    service.check_job(dataset, target=decomposed("größe"))
    assert "Several columns" in service.upload(f"é,{decomposed('é')}\n1,2\n".encode(), 422)["detail"]


def test_a_request_may_name_its_groups_and_weights_with_decomposed_accents(service):
    rows = "".join(f"{row % 7},{row // 5},{1 + row // 5 % 2},{row % 3}\n" for row in range(100))
    dataset = service.upload(f"x,requête,pondéré,y\n{rows}".encode())
    group, weight = (unicodedata.normalize("NFD", name) for name in ("requête", "pondéré"))
    outline = service.check_job(dataset, group_id=group, group_weight=weight, params={"loss_function": "QueryRMSE"})
    assert outline["features"] == ["x"]

    model = service.serve(service.train(dataset).model).removesuffix("/predict")
    weighted = {"dataset": dataset["id"], "weight": weight}
    assert service.http.post(f"{model}/evaluate", json=weighted).status_code == 200
    assert service.http.get(f"{model}/importance", params=weighted).status_code == 200


def test_a_chosen_sheet_with_a_title_is_the_same_table(clean):
    clean.check(as_xlsx(TABLE, title="Customers", sheets_before=["Notes"]), sheet="Data")


def test_catboosts_headerless_file_is_the_same_table(clean):
    kinds = {"city": "Categ", "zip": "Categ", "y": "Label", "joined": "Timestamp", "seen": "Timestamp"}
    description = "".join(f"{index}\t{kinds.get(name, 'Num')}\t{name}\n" for index, name in enumerate(TABLE))
    clean.check(as_text(TABLE, header=False, separator="\t"), column_description=description)


def test_libsvm_is_the_table_whose_columns_are_named_by_index(service):
    rng = random.Random(0)
    features = {str(index): [rng.choice([0, rng.randrange(999) / 8]) for _ in range(60)] for index in (1, 2, 3)}
    labels, groups = [sum(row) for row in rows_of(features)], [row // 10 for row in range(60)]
    content = "".join(
        f"{label} qid:{group} {' '.join(f'{index}:{value}' for index, value in enumerate(row, 1) if value)}\n"
        for label, group, row in zip(labels, groups, rows_of(features), strict=True)
    )
    table = {"label": labels, "qid": groups, **features}
    models = [service.train(service.upload(saved), "label").model for saved in (content, as_text(table))]
    assert models[0].fingerprint == models[1].fingerprint
    route = service.serve(models[0])
    assert service.predict(route, content)["raw"] == service.predict(route, as_records(table))["raw"]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_table_in_a_random_dialect_reads_back_as_it_was_written(service, seed):
    rng = random.Random(seed)
    names = rng.sample(["a", "größe", "price (€)", "x,y", "b;c", "[0]", 'the "one"', "Año", "p|q"], rng.randint(2, 7))
    table = random_columns(rng, {name: rng.choice(list(MAKERS)) for name in names}, rng.randint(30, 80))
    spelling = {name: value for group in SPELLINGS if rng.random() < 0.5 for name, value in rng.choice(group).items()}
    stored = service.table(service.upload(rng.choice([bytes, *WRAPPERS])(as_text(table, **spelling)))).to_pydict()

    def in_utc(value):
        return value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value

    assert {name: list(map(in_utc, values)) for name, values in stored.items()} == table, spelling
