"""Inputs that are easy to misread in silence, each with its right value or the refusal that names its cause."""

import io
import json
import uuid
import zipfile
from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boostyard.client.files import as_file
from boostyard.estimators import BoostyardRegressor
from boostyard.pipeline.datasets.stored import open_dataset
from gpu_core import DataWarning, InvalidInput, train
from gpu_core.exports.formats import EXPORTS
from gpu_core.tables.reading import read_table
from gpu_core.tables.spellings import Spellings
from tests.support.deployment import expect, new_name
from tests.support.saving import as_arrow, as_text, as_xlsx

PARAMS = {"iterations": 30, "depth": 3, "learning_rate": 0.5}


def stored(service, content, **options):
    return service.table(service.upload(content, **options)).to_pydict()


def column(service, cells, **options):
    return stored(service, "x;y\n" + "".join(f"{cell};1\n" for cell in cells), **options)["x"]


def one_target_each(values, **options):
    table = {"x": values * 20, "y": [100.0 * number for number in range(len(values))] * 20}
    return train(table, "y", PARAMS | {"one_hot_max_size": 10} | options).model


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *(("utf-8", [word]) for word in ("€", "да", "★")),
        ("cp1251", ["Москва"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk", "Wrocław"]),
        ("cp1252", ["from £5", "20 °"]),
        ("cp1252", ["dose µg"]),
        ("cp950", ["台北", "高雄", "台中", "城市價格"]),
        ("cp949", ["남", "서울", "여", "지역"]),
        ("cp1253", ["Αθήνα"]),
        ("cp932", ["東京都", "大阪府①"]),
    ],
)
def test_short_text_is_read_in_its_own_encoding(service, encoding, words):
    assert stored(service, as_text({"x": words, "y": [1] * len(words)}, encoding=encoding))["x"] == words


@pytest.mark.parametrize("cells", [["-999.0", "1.5"], ["-999,00", "1,5"], ["-9.99e2", "1.5"], ["-999", "1.5"]], ids=str)
@pytest.mark.parametrize("marker", ["-999", "-999.0"])
def test_a_numeric_marker_matches_by_value(service, cells, marker):
    assert column(service, cells, missing_values=marker) == [None, 1.5]


@pytest.mark.parametrize(("other", "cat_features"), [(2.5, []), (20_000.0, []), (2.5, ["size"])])
def test_a_marker_that_a_model_learned_as_a_value_stays_one(other, cat_features):
    # 0.1.0 kept cells that were written 9999.0 although the marker was 9999, and its models learned them.
    sizes = np.resize([1.5, other, 9999.0], 90)
    rows = pd.DataFrame({"size": sizes, "age": np.resize([np.nan, 30.0], 90)})
    model = train(rows.assign(y=sizes + 1000 * rows["age"].isna()), "y", PARAMS | {"cat_features": cat_features}).model
    stored_model = replace(model, spellings=Spellings(missing_values=["9999"]))
    assert np.array_equal(stored_model.predict(rows.fillna(9999)), model.predict(rows))
    assert "In 'size', though, keep '9999'" in " ".join(EXPORTS["catboost"].expected_input(stored_model).notes)


def test_a_marker_within_a_columns_range_is_missing_though_training_had_none():
    rows = pd.DataFrame({"size": np.resize([1.5, 5000.0, 20_000.0], 90)})
    model = train(rows.assign(y=rows["size"]), "y", PARAMS, read_options={"missing_values": ["9999"]}).model
    marked, missing, near = model.predict({"size": [9999.0, np.nan, 9998.0]})
    assert marked == missing != near


def test_a_marker_first_named_with_an_append_is_never_kept_as_a_value(service):
    name = new_name()
    service.upload("size,y\n" + "1.5,1.5\n9999,7.5\n" * 20, name=name)
    dataset = service.upload("size,y\n" + "1.5,1.5\n9999,3.5\n" * 20, name=name, append=True, missing_values="9999")
    with open_dataset(service.context.storage, dataset["id"]) as table:
        assert not table.spellings().may_hold_markers


def test_an_export_states_the_steps_that_it_leaves_to_its_caller():
    rows = [{"size": f"{n},5", "day": f"{n + 13}.01.47", "paid": ["yes", "no"][n % 2], "y": n / 2} for n in range(9)]
    model = train(rows, "y", PARAMS, read_options={"missing_values": ["-999"]}).model
    for export in EXPORTS.values():
        notes = " ".join(export.expected_input(model).notes)
        assert all(step in notes for step in ("'-999'", "decimal comma", "day first", "1930 to 2029", "1 for yes"))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_two_stray_quotes_swallow_no_rows(service, line_end):
    names = [{10: '"big one', 60: 'screen 27"'}.get(row, f"item {row}") for row in range(100)]
    content = "".join(f"{row}\t{name}\t{'A1'[row % 2 :]}{line_end}" for row, name in enumerate(names))
    content = f"id\tname\tprice{line_end}{content}"
    assert "line 12 opens" in service.upload(content, 422)["detail"]
    assert stored(service, content, quoting="none")["name"] == names
    assert service.upload(content, quoting="standard")["rows"] == 50


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ('"big" one', '"big" one'),
        (r'"say \"hi\"; go"', 'say "hi"; go'),
        (r'"27\""', '27"'),
        ('"C:\\"', "C:\\"),
        ('"1 Main St\nBath; UK"', "1 Main St\nBath; UK"),
    ],
)
def test_no_way_of_quoting_garbles_a_cell(service, written, value):
    assert stored(service, f'id;x\n1;a\n2;{written}\n3;"b"\n')["x"] == ["a", value, "b"]


def test_sparks_far_dates_keep_their_value(service):
    table = pa.table({"until": [datetime(9999, 12, 31), datetime(1, 1, 1)]})
    pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False)
    assert stored(service, file.getvalue()) == table.to_pydict()


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (pa.compute.run_end_encode(pa.array([1.5, 1.5])), [1.5, 1.5]),
        (pa.array([[1.0, 2.0]], pa.list_view(pa.float64())), [[1.0, 2.0]]),
        (pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2))), [[1.0, 1.0]]),
        (pa.array([1, 0], pa.int8()).cast(pa.bool8()), [True, False]),
        (pa.array([b"DE"], pa.binary(2)), ["DE"]),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), [str(uuid.UUID(int=1))]),
        (pa.array([timedelta(minutes=1)]), [60.0]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_arrows_rarer_types_give_their_plain_values(service, array, values):
    assert stored(service, as_arrow({"x": array}))["x"] == values


def test_a_time_past_the_year_9999_is_no_server_error(service):
    far = pa.array([2**60], pa.timestamp("us"))
    assert "'x'" in service.upload(as_arrow({"x": pa.StructArray.from_arrays([far], ["at"])}), 422)["detail"]
    dataset = service.upload(as_arrow({"x": far, "day": pa.array([2**30], pa.date32())}))
    for route in ("rows", "distributions"):
        expect(200, service.http.get(f"/v1/datasets/{dataset['id']}/{route}"))


@pytest.mark.parametrize(
    "cells",
    [
        ["2000-01", "2000-12"],
        ["01/2000", "12/2000"],
        ["01.2000", "12.2000"],
        ["Jan-00", "Dec-00"],
        ["Jan 2000", "December 2000"],
    ],
    ids=str,
)
def test_a_month_is_the_date_of_its_first_day(service, cells):
    assert column(service, cells) == [date(2000, 1, 1), date(2000, 12, 1)]


@pytest.mark.parametrize("seasons", [["2010-11", "2011-12", "2012-13"], ["2005-06", "2006-07"]], ids=str)
def test_seasons_are_no_months(service, seasons):
    assert column(service, seasons) == seasons


@pytest.mark.parametrize(
    "years",
    [
        [1947, 1955, 1968, 1969],
        [1922, 1928, 1945, 1960],
        [1970, 2024],
        [2024, 2026],
        list(range(2026, 2034)),
        [*range(1921, 2006)],
        [1999, 2000],
    ],
    ids=lambda years: f"{years[0]} to {years[-1]}",
)
def test_two_digit_years_fall_in_one_century(service, years):
    assert column(service, [f"6/17/{year % 100:02}" for year in years]) == [date(year, 6, 17) for year in years]


def test_the_century_is_kept_for_later_files_and_can_be_given(service):
    name = new_name()
    first = service.upload("x;y\n" + "".join(f"6/17/{year};1\n" for year in range(21, 99)), name=name)
    assert first["columns"][0]["first_year"] == 1921
    assert column(service, ["6/17/24"], name=name) == [date(1924, 6, 17)]
    assert column(service, ["6/17/47"], first_year=2000) == [date(2047, 6, 17)]


def test_a_model_reads_two_digit_years_into_the_century_that_it_learned():
    model = one_target_each(days := [date(1947, 6, 17), date(1968, 11, 30), date(1990, 1, 15)])
    assert model.predict({"x": ["6/17/47", "11/30/68", "1/15/90"]}).tolist() == model.predict({"x": days}).tolist()


@pytest.mark.parametrize("save", [as_text, as_xlsx])
@pytest.mark.parametrize("label", ["Total", "Grand Total", "Summe", "总计", None])
def test_a_last_row_of_totals_is_left_out_and_counted(service, save, label):
    dataset = service.upload(save({"day": [*range(30), label], "sales": [*range(30), 435]}))
    assert service.table(dataset).to_pydict() == {"day": list(range(30)), "sales": list(range(30))}
    assert dataset["warnings"] == ["Rows that hold the totals of those above them were left out: 1."]


def test_a_last_row_that_is_only_called_total_is_kept(service):
    assert service.upload("firm,sales\nShell,5\nBP,7\nTotal,6\n")["rows"] == 3
    assert service.upload("film,copies,price\nA,1,5\nB,1,3\nC,1,4\nTotal Recall,3,9\n")["rows"] == 4


def test_a_last_row_of_several_sums_is_left_out_whatever_it_is_called(service):
    assert service.upload("shop,a,b\nx,1,5\ny,2,3\nz,4,4\nAll,7,12\n")["rows"] == 3


@pytest.mark.parametrize(
    "content",
    [
        "spam,message\nham,hello\nspam,buy now\n",
        "sample,4000,3998,3996\nx,0.1,0.2,0.3\ny,0.2,0.1,0.4\n",
        "state,12/30/20,12/31/20,1/1/21\nOhio,1,2,3\nUtah,4,5,6\n",
        'name,address\nBob,"Flat 1\nHigh St, Leeds\nYorks, UK\nEurope, Earth"\nAnn,here\n',
    ],
    ids=lambda content: content[:12],
)
def test_unusual_but_sound_headers_and_cells_are_not_refused(service, content):
    assert service.upload(content)["rows"] == 2


def test_more_words_for_missing_add_to_those_of_a_model_or_a_dataset(service):
    table = {"x": [-999, 1, 2] * 20, "y": [5.5, 1.5, 9.5] * 20}
    model = train(table, "y", PARAMS, read_options={"missing_values": -999}).model
    assert len(set(model.predict({"x": ["-999", "unk", None]}, read_options={"missing_values": "unk"}))) == 1
    name = service.upload("x;y\n1;1\n", name=new_name(), missing_values="-999")["name"]
    assert column(service, ["-999", "unk"], name=name, append="true", missing_values="unk") == [1, None, None]


def test_an_eval_set_is_read_with_the_learn_tables_categories():
    rows = [{"x": level, "y": number / 2} for number, level in enumerate(["A", "1.10", "1.20", "B", "C"])]
    result = train(rows * 20, "y", PARAMS | {"one_hot_max_size": 5, "use_best_model": False}, eval_set=rows[1:3])
    assert result.eval_scores.tolist() == result.model.predict(rows[1:3]).tolist() == pytest.approx([0.5, 1], abs=0.1)


def test_pythons_containers_keep_their_values():
    columns = {"a": {0: 10, 1: 20}, "b": pd.Series([datetime(2020, 1, 1), -999], dtype=object)}
    assert read_table(columns).table.to_pydict() == {"a": [10, 20], "b": ["2020-01-01T00:00:00", "-999"]}


def test_mixed_currencies_are_refused_by_column_however_late_the_second_comes(service):
    content = "price,y\n" + "$5,1\n" * 2000 + "€5,2\n"
    assert [error["column"] for error in service.upload(content, 422)["errors"]] == ["price"]
    with pytest.raises(InvalidInput, match="'x' mixes"):
        one_target_each([1, 2]).predict({"x": ["$5", "€5"]})


@pytest.mark.parametrize("cells", [["12E3", "120E2"], ["5E999", "7E400"], ["123", "45E6"]], ids=str)
def test_codes_that_look_like_exponents_stay_as_typed(service, cells):
    assert column(service, cells) == cells


def test_a_no_break_space_makes_no_second_level(service):
    assert column(service, ["New York", "New\xa0York"]) == ["New York"] * 2


def test_names_and_levels_in_another_case_or_spacing_match_where_only_one_fits(service):
    model = one_target_each(levels := ["New York", "Oslo", "it", "IT"])
    route, expected = service.serve(model), model.predict({"x": [*levels[:2], "IT", "unseen"]}).tolist()
    rows = [{"X ": city} for city in ("new\xa0 york", "OSLO", "IT", "It")]
    assert model.predict(rows).tolist() == service.predict(route, rows)["raw"] == expected
    assert service.predict(route, "X\nNew\xa0York\noslo\nIT\nIt\n".encode())["raw"] == expected


@pytest.mark.parametrize(
    "rows",
    [
        [f"{'abc'[n % 3]},{'xy'[n % 2]},{'pq'[n // 2 % 2]}" for n in range(200)],
        ["a,x,p", "b,y,q"] * 100,
        [f"n{n},${n}.50,{n}%" for n in range(200)],
        [f"a{n},1,2.5,30" for n in range(200)],
        [f"{n + 5},{'xy'[n % 2]}{n}" for n in range(200)],
        [f"{9 - n / 7},{n / 3}" for n in range(200)],
    ],
    ids=lambda rows: rows[0],
)
def test_a_file_with_no_header_loses_no_row(service, rows):
    assert [error["field"] for error in service.upload("\n".join(rows), 422)["errors"]] == ["header"]
    assert service.upload("\n".join(rows), header=0)["rows"] == 200


def test_a_workbook_whose_zip_headers_disagree_is_read(service):
    content = bytearray(as_xlsx(table := {"a": [1, 2], "b": ["x", "y"]}))
    for member in zipfile.ZipFile(io.BytesIO(content)).infolist():
        content[member.header_offset + 10] ^= 1  # two seconds
    assert stored(service, bytes(content)) == table


def test_pandas_own_types_train_alike_in_the_estimator_and_through_the_client(service):
    numbers = np.arange(60.0)
    X = pd.DataFrame(
        {
            "band": pd.cut(numbers, 3),
            "city": pd.Series(["Oslo", "Bonn", None] * 20, dtype=object).fillna(-999),
            "sparse": pd.arrays.SparseArray(numbers % 7 * (numbers % 2), fill_value=0.0),
            "wait": pd.to_timedelta(numbers % 5, "min"),
            "month": pd.period_range("2020-01", periods=60, freq="M"),
        }
    )
    fitted = BoostyardRegressor(**PARAMS).fit(X, y := numbers % 3 + numbers % 5 / 2 + numbers / 20)
    with as_file(X.assign(y=y)) as path:
        dataset = service.upload(path.read_bytes())
    assert service.train(dataset, **PARAMS).model.fingerprint == fitted.model_.fingerprint
    first = service.table(dataset).to_pylist()[2]
    assert (first["city"], first["wait"], first["month"]) == ("-999", 120, datetime(2020, 3, 1))
    assert first["band"] == str(X["band"][2])


def test_a_value_is_one_level_in_an_array_and_in_a_frame():
    frame = pd.DataFrame({"a": pd.array([True, False, None] * 20), "b": pd.array([1.5, None] * 30)})
    y = np.arange(60) % 6 / 2
    by_frame, by_array = (
        BoostyardRegressor(**PARAMS, cat_features=[0]).fit(X, y)
        for X in (frame.set_axis([0, 1], axis=1), frame.to_numpy(object))
    )
    assert by_frame.model_.fingerprint == by_array.model_.fingerprint


@pytest.mark.parametrize("labels", [["zone", "age"], [1, 0]], ids=str)
def test_a_column_is_known_by_its_label_after_loading(tmp_path, labels):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=labels)
    fitted = BoostyardRegressor(**PARAMS).fit(X, X[labels[1]])
    fitted.save_model(tmp_path / "model")
    loaded = BoostyardRegressor().load_model(tmp_path / "model")
    assert loaded.feature_importances_.tolist() == fitted.feature_importances_.tolist()
    assert loaded.feature_importances_[1] > 90
    for rows in (X[labels[::-1]], X.to_numpy()):
        assert loaded.predict(rows).tolist() == fitted.predict(X).tolist()


def test_the_library_gives_the_services_warnings(service):
    fitted = BoostyardRegressor(**PARAMS).fit(pd.DataFrame({"plan": ["a", "b"] * 50}), [0.5, 1.5] * 50)
    rows = [{"plan": "c"}] * 500
    with pytest.warns(DataWarning) as issued:
        fitted.predict(pd.DataFrame(rows))
    assert [str(each.message) for each in issued] == service.predict(service.serve(fitted.model_), rows)["warnings"]
    with pytest.warns(DataWarning, match="leading zeros"):
        train([{"zip": f"0{n % 3}", "y": n / 2} for n in range(9)], "y", PARAMS)


@pytest.mark.parametrize("workbook_first", [False, True])
def test_a_category_of_numbers_keeps_its_levels_from_a_german_file_to_a_workbook(service, workbook_first):
    table, name = {"size": [number / 2 for number in range(52)], "y": list(range(52))}, new_name()
    first, second = [as_text(table, separator=";", decimal_mark=","), as_xlsx(table)][:: -1 if workbook_first else 1]
    service.upload(first, name=name)
    expect(201, service.http.post(f"/v1/datasets/{name}/retype", json={"column_types": {"size": "categorical"}}))
    dataset = service.upload(second, name=name, append="true", allow_duplicate="true")
    assert (dataset["rows"], dataset["columns"][0]["distinct"]) == (104, 52)
    route = service.serve(service.train(dataset, one_hot_max_size=60).model)
    assert service.predict(route, first)["raw"] == service.predict(route, second)["raw"]


def test_every_stray_word_is_named_so_that_one_step_makes_them_missing(service):
    cells = ["Unknown"] * 6 + [*range(60), "refused"]
    errors = service.upload(as_text({"x": cells, "y": [1] * 67}), 422)["errors"]
    words = [error["value"] for error in errors if error["field"] == "missing_values"]
    assert column(service, cells, missing_values=",".join(map(json.dumps, words))) == [None] * 6 + [*range(60), None]


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (["2024_sales.csv"] * 2, "data-2024_sales"),
        (["Häuser.csv", "Ha\u0308user.csv"], "Hauser"),
        (["orders.csv", "orders (1).csv"], "orders"),
        (["продажи.csv"] * 2, "prodazhi"),
    ],
)
def test_a_files_name_gives_a_readable_name_and_then_its_next_version(service, files, name):
    datasets = [expect(201, service.http.post("/v1/datasets", files={"file": (file, b"a\n1\n")})) for file in files]
    assert [(dataset["name"], dataset["version"]) for dataset in datasets] == [(name, 1), (name, 2)]
