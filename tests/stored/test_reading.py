import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tune_metric_reporter import load_experiment
from tune_metric_reporter.stored import result_file

from .runs import append, column, error_of, lines, rllib, write_csv, write_trial

RESULTS = [rllib(i, i + 0.5, trial_id="123e4", done=False, note="é,\n=") for i in (1, 2, 3)]

CELLS = st.integers() | st.floats(allow_nan=False) | st.sampled_from(["fan", "1,2", "e", True, [1]])
KEYS = st.sampled_from(["config", "null", "a", 'x"config', "é"])
LEAVES = st.sampled_from([1, 1.0, True, "<cut out>", '"config": {}', 'x"null', "é", None])
TREES = st.recursive(LEAVES, lambda inner: st.dictionaries(KEYS, inner, max_size=2), max_leaves=4)


def read(folder):
    (trial,) = load_experiment(folder).trials
    return list(trial.results())


def read_csv(folder, text):
    (folder / "progress.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(folder)


@pytest.mark.parametrize("padding", [0, 5000])
def test_bare_nan_and_the_string_null_are_both_nan(padding, tmp_path):
    written = {"a": math.nan, "b": {"c": ["null"]}, "config": {"d": "null"}, "e": "x" * padding}
    write_trial(tmp_path, [written])
    (result,) = read(tmp_path)
    assert math.isnan(result["a"]) and math.isnan(result["b"]["c"][0])
    assert result["config"] == {"d": "null"}


@pytest.mark.parametrize(
    ("write", "name", "partial"),
    [
        (write_trial, "result.json", '{"training_iteration": 4, "env'),
        (write_csv, "progress.csv", "4.5,40"),
        (write_csv, "progress.csv", '4.5,400,4,1,123e4,False,"unfini'),
    ],
)
def test_a_last_line_still_being_written_is_skipped_quietly(write, name, partial, tmp_path, caplog):
    append(write(tmp_path, RESULTS) / name, partial)
    assert [result["training_iteration"] for result in read(tmp_path)] == [1, 2, 3]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (b'{"a": 1, "b{"a": 2}', "not one whole JSON object"),
        (b"\0\0\0", "not one whole JSON object"),
        (b"[1]", "not a JSON object"),
        (b'{"a": "\xff"}', "not UTF-8"),
        (b'{"a":' * 100_000, "levels deep"),
    ],
    ids=["joined", "zeros", "list", "bytes", "deep"],
)
def test_damage_is_named_by_file_and_line_and_the_rest_is_read(damage, cause, tmp_path, caplog):
    path = tmp_path / "result.json"
    path.write_bytes(b'{"i": 1}\n\n' + damage + b'\n{"i": 2}\n')
    assert read(tmp_path) == [{"i": 1}, {"i": 2}]
    (message,) = caplog.messages
    assert message.startswith(f"{path}, line 3:") and cause in message


def test_damage_near_the_end_of_a_long_file_has_its_true_line_number(tmp_path, caplog):
    append(write_trial(tmp_path, [{"i": i} for i in range(5000)]) / "result.json", "oops\n")
    assert load_experiment(tmp_path).trials[0].last_result == {"i": 4999}
    assert ["line 5001:" in message for message in caplog.messages] == [True]


def test_a_thoroughly_damaged_file_gets_few_warnings(tmp_path, caplog):
    (tmp_path / "result.json").write_text("oops\n" * 1000)
    assert read(tmp_path) == []
    assert len(caplog.messages) == 6


def test_an_endless_line_is_refused(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(result_file, "MAX_LINE_BYTES", 2**20)
    (tmp_path / "result.json").write_text('{"i": 1}\n{"a": "' + "x" * 2**22)
    assert read(tmp_path) == [{"i": 1}]
    assert "1 MB" in caplog.text


RESAVED = {
    "crlf": lambda rows: "\r\n".join(rows) + "\r\n",
    "cr": lambda rows: "\r".join(rows) + "\r",
    "no last line end": "\n".join,
    "byte-order mark": lambda rows: "\ufeff" + "\n".join(rows) + "\n",
    "blank lines": lambda rows: "\n \n" + "\n\n".join(rows) + "\n\n \n",
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_json_file_reads_the_same(resave, tmp_path, caplog):
    (tmp_path / "result.json").write_bytes(resave(lines(RESULTS).splitlines()).encode())
    assert read(tmp_path) == RESULTS
    assert not caplog.messages


RESAVED_CSV = RESAVED | {
    "semicolons": lambda rows: "\n".join(rows).replace(",", ";"),
    "decimal commas": lambda rows: "\n".join(rows).replace(",", ";").replace(".", ","),
    "tabs": lambda rows: "\n".join(rows).replace(",", "\t"),
    "title": lambda rows: "\n".join(["sep=,", "My run", *rows]),
    "empty rows": lambda rows: "\n,,\n".join(rows),
    "index column": lambda rows: "\n".join(f"{at or ''},{row}" for at, row in enumerate(rows)),
    "repeated header": lambda rows: "\n".join([*rows[:2], rows[0], rows[2]]),
}


@pytest.mark.parametrize("resave", RESAVED_CSV.values(), ids=RESAVED_CSV)
def test_a_resaved_csv_file_reads_the_same(resave, tmp_path, caplog):
    text = resave(["r,done,training_iteration", "-1.125,False,1", "2e-05,TRUE,2"])
    assert read_csv(tmp_path, text) == [
        {"r": -1.125, "done": False, "training_iteration": 1},
        {"r": 2e-05, "done": True, "training_iteration": 2},
    ]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("[1.0, 2]", [1.0, 2]),
        ("(1,)", [1]),
        ("[ 1.  -2.5]", [1.0, -2.5]),
        ("[np.float64(1.5), np.float32(inf)]", [1.5, math.inf]),
        ("[0 1 ... 8 9]", "[0 1 ... 8 9]"),
        ("tensor(0.5000, device='cuda:0')", 0.5),
        ("'=1+1", "=1+1"),
        ("1_000", "1_000"),
        ("\N{MINUS SIGN}3", -3),
        ("4,000.5", 4000.5),
        ("4.000,5", 4000.5),
    ],
)
def test_cells_become_the_values_that_were_printed(cell, value, tmp_path):
    text = f'trial_id,v\n123e4,"{cell}"\n'
    assert read_csv(tmp_path, text) == [{"trial_id": "123e4", "v": value}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('a,b\n1,"4,000"\n', 'line 2: "4,000" under "b"'),
        ("a,b\n1,(4.5)\n", 'line 2: "(4.5)" under "b"'),
        ("a,b\n1,2\n".encode("utf-16"), "UTF-16"),
        ("a,b\n1,é\n".encode("cp1252"), "line 2: skipped, because it is not UTF-8"),
        ("1,2.5\n3,4\n", "line 1 is no header"),
        ("a,a\n1,2\n", 'two columns "a"'),
        ('a,b\n1,"2\n3,4\n', "line 2: skipped with the rest, because a quote is never closed"),
    ],
)
def test_a_doubtful_csv_file_gets_a_message_that_names_the_cause(content, cause, tmp_path, caplog):
    read_csv(tmp_path, content)
    assert [cause in message for message in caplog.messages] == [True]


def test_ragged_rows_give_only_the_cells_that_line_up(tmp_path, caplog):
    text = "done,trial_id,i,e/r\nFalse,t,1,5\nFalse,t,2,77,6\n0.3,False,t,3,7\nFalse,t,4,8,,\n"
    assert [(r["i"], r.get("e/r")) for r in read_csv(tmp_path, text)] == [(1, 5), (2, None), (4, 8)]
    assert ["line 3" in caplog.messages[0], "line 4: skipped" in caplog.messages[1]] == [True] * 2


def test_a_long_list_fits_in_a_cell(tmp_path):
    write_csv(tmp_path, [{"i": 1, "v": list(range(50_000))}])
    assert read(tmp_path) == [{"i": 1, "v": list(range(50_000))}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('layers,lr\n"64,64",0.5\n', {"layers": "64,64", "lr": 0.5}),
        ('layers,n\n"64,64",1\n', {"layers": "64,64", "n": 1}),
        ("layers;time_total_s\n64,64;0.5\n", {"layers": "64,64", "time_total_s": 0.5}),
        ("ts;r\n16.000;1.980,5\n", {"ts": 16000, "r": 1980.5}),
        ("ts;r\n1.016.000;0,125\n", {"ts": 1016000, "r": 0.125}),
        ("ts;r\n-16 000;0,5\n", {"ts": -16000, "r": 0.5}),
        ("a;r\n16.000;0.25\n", {"a": 16.0, "r": 0.25}),
        ('r,time_total_s\n"1,125","0,5"\n', {"r": 1.125, "time_total_s": 0.5}),
    ],
)
def test_a_file_has_one_decimal_mark(text, expected, tmp_path):
    assert read_csv(tmp_path, text + text.partition("\n")[2]) == [expected, expected]


@given(st.lists(st.dictionaries(st.sampled_from("abc"), CELLS), max_size=6))
@settings(max_examples=30)
def test_a_column_may_change_its_type_from_row_to_row(tmp_path_factory, rows):
    rows = [{"training_iteration": at, **row} for at, row in enumerate([{}, *rows])]
    assert read(write_csv(tmp_path_factory.mktemp("csv"), rows)) == rows


@given(
    st.lists(st.dictionaries(KEYS, TREES, max_size=3), min_size=1, max_size=4),
    st.booleans(),
    st.booleans(),
)
@settings(max_examples=60)
def test_cutting_out_the_config_changes_no_result(tmp_path_factory, results, is_shared, padded):
    results = [{**result, "padding": "x" * 2000 * padded} for result in results]
    (trial,) = load_experiment(write_trial(tmp_path_factory.mktemp("json"), results * 2)).trials
    assert list(trial.shared_results() if is_shared else trial.results()) == results * 2


def test_only_plain_lists_of_numbers_are_cut_short_and_only_on_request(tmp_path):
    numbers = list(range(1000))
    result = {"a": numbers, "b": [*numbers, "]"], "c": [numbers, [1]], "config": {"d": numbers}}
    (trial,) = load_experiment(write_trial(tmp_path, [result])).trials
    (cut,) = trial.shared_results()
    assert cut == {**result, "a": numbers[:18]}
    assert list(trial.shared_results(whole_lists=True)) == read(tmp_path) == [result]
    assert load_experiment(tmp_path).dataframe("a")["a"][0] == numbers
    assert column("a", tmp_path, "--columns", "a") in ([numbers], [str(numbers)])


def test_results_that_a_user_asks_for_share_nothing(tmp_path):
    first, second = read(write_trial(tmp_path, [{"config": {"lr": 1}}] * 2))
    assert first == second and first["config"] is not second["config"]


LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


@pytest.mark.parametrize("name", ["progress.csv", "result.json"])
@pytest.mark.parametrize(("text", "cause"), [(LFS_POINTER, "git lfs pull"), ("", "is empty")])
@pytest.mark.parametrize("command", ["show", "names"])
def test_a_file_without_results_is_named_with_its_cause(
    command, text, cause, name, tmp_path, caplog
):
    (tmp_path / name).write_text(text)
    assert "No result could be read" in error_of(command, tmp_path)
    assert [name in message and cause in message for message in caplog.messages] == [True]


def test_an_unreadable_json_file_gives_way_to_the_csv_file(tmp_path):
    (write_csv(tmp_path, [{"a": 1}]) / "result.json").write_text(LFS_POINTER)
    assert read(tmp_path) == [{"a": 1}]


def test_json_is_preferred_unless_it_is_empty(tmp_path):
    write_csv(tmp_path, [{"source": "csv"}])
    assert read(write_trial(tmp_path)) == [{"source": "csv"}]
    assert read(write_trial(tmp_path, [{"source": "json"}])) == [{"source": "json"}]
    assert read(tmp_path / "progress.csv") == [{"source": "csv"}]
