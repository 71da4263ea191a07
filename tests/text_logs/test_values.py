import copy
import enum
import json
import math
import pickle
from collections import OrderedDict, deque
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ray import tune
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback

from tests.streams import STREAMS, load_stream
from tune_metric_reporter import LosslessCSVLogger, LosslessJsonLogger
from tune_metric_reporter.metrics import flatten, limits
from tune_metric_reporter.writers.number_text import number_list_text

from .logs import Driver, Trial, csv_rows, csv_table, json_rows, log


class Colour(str, enum.Enum):
    RED = "red"


class Setting:
    def __init__(self, level):
        self.level = level

    def __repr__(self):
        return f"Setting({self.level})"


class Stats:
    def __init__(self, value):
        self.value = value

    def peek(self):
        return self.value

    def reduce(self):
        raise AssertionError("reading must not reset")


class Unprintable:
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("stream", STREAMS)
def test_recorded_runs_read_back_as_from_rays_own_loggers(stream, tmp_path):
    results = load_stream(stream)
    ours, stock, config = tmp_path / "ours", tmp_path / "stock", results[0]["config"]
    log(ours, *results, config=config)
    log(stock, *results, config=config, loggers=[JsonLoggerCallback(), CSVLoggerCallback()])

    expected = (stock / "result.json").read_text().replace('"null"', "NaN")
    assert (ours / "result.json").read_text() == expected
    assert (ours / "params.json").read_text() == (stock / "params.json").read_text()
    assert pickle.loads((ours / "params.pkl").read_bytes()).keys() == config.keys()
    numbers = pd.read_csv(stock / "progress.csv").select_dtypes("number").dropna(axis=1)
    pd.testing.assert_frame_equal(pd.read_csv(ours / "progress.csv")[numbers.columns], numbers)


@pytest.mark.parametrize(
    ("value", "in_json", "in_csv"),
    [
        (np.float32("nan"), "NaN", "nan"),
        (np.float64("-inf"), "-Infinity", "-inf"),
        (np.float16(0.5), "0.5", "0.5"),
        (np.longdouble(0.5), "0.5", "0.5"),
        (np.uint8(7), "7", "7"),
        (np.bool_(True), "true", "True"),
        (np.array(0.5), "0.5", "0.5"),
        (np.array([[0.5]]), "0.5", "0.5"),
        ([0.5], "[0.5]", "[0.5]"),
        ([None, True, np.bool_(False)], "[null, true, false]", "[None, True, False]"),
        ([{"a": (1, {2})}], '[{"a": [1, [2]]}]', "[{'a': [1, [2]]}]"),
        ([{"a": [1, "é"]}, None], '[{"a": [1, "\\u00e9"]}, null]', "[{'a': [1, 'é']}, None]"),
        ([(1, 2.5), [{None: 1}]], '[[1, 2.5], [{"None": 1}]]', "[[1, 2.5], [{'None': 1}]]"),
        (Decimal("0.25"), "0.25", "0.25"),
        (2**70, str(2**70), str(2**70)),
        (Stats(np.float32(1.5)), "1.5", "1.5"),
        ([np.float64(1), np.int64(2)], "[1.0, 2]", "[1.0, 2]"),
        (deque([1, 2]), "[1, 2]", "[1, 2]"),
        (np.eye(2, dtype=int), "[[1, 0], [0, 1]]", "[[1, 0], [0, 1]]"),
        (Colour.RED, '"red"', "red"),
        (Setting(3), '"Setting(3)"', "Setting(3)"),
        ('a,"b"\r\né', '"a,\\"b\\"\\r\\n\\u00e9"', 'a,"b"\r\né'),
        ("\udc80", '"\\udc80"', "\\udc80"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_kind_of_value_is_written_as_what_it_is(value, in_json, in_csv, tmp_path):
    log(tmp_path, {"v": value})
    assert (tmp_path / "result.json").read_text() == f'{{"v": {in_json}}}\n'
    assert csv_rows(tmp_path) == [{"v": in_csv}]


@pytest.mark.slow
def test_torch_tensors_are_numbers(tmp_path):
    torch = pytest.importorskip("torch")
    half = torch.tensor(0.5, requires_grad=True)
    log(tmp_path, {"a": half, "b": [half.bfloat16()], "c": half[None]})
    assert json_rows(tmp_path) == [{"a": 0.5, "b": [0.5], "c": 0.5}]
    assert csv_rows(tmp_path) == [{"a": "0.5", "b": "[0.5]", "c": "0.5"}]


_IMAGE = np.random.default_rng(0).integers(0, 256, (20, 30, 3), dtype=np.uint8)
_TABLE = np.random.default_rng(0).normal(size=(600, 10)) ** 9
_TABLE[0, :3] = np.nan, np.inf, -np.inf


@pytest.mark.parametrize(
    ("value", "in_csv"),
    [
        (_IMAGE, "<uint8 array of shape (20, 30, 3)>"),
        (_IMAGE.T[:, ::-1, None], "<uint8 array of shape (3, 30, 1, 20)>"),
        (np.tile(_IMAGE.ravel(), 3), "<uint8 array of shape (5400,)>"),
        (_IMAGE > 99, "<bool array of shape (20, 30, 3)>"),
        (_IMAGE.astype(np.int8), "<int8 array of shape (20, 30, 3)>"),
        ([_IMAGE] * 3, "<list of 3 items>"),
        (_TABLE, "<float64 array of shape (600, 10)>"),
        (_TABLE.astype(np.float32), "<float32 array of shape (600, 10)>"),
        (["long text " * 9] * 2000, "<list of 2000 items>"),
        (_TABLE.tolist(), "<list of 600 items>"),
        (tuple(_TABLE.ravel().tolist()), "<tuple of 6000 items>"),
        (_TABLE.ravel().tolist(), "<list of 6000 items>"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_large_array_is_whole_in_json_and_described_in_csv(value, in_csv, tmp_path):
    log(tmp_path, {"v": value, "after": 1})
    assert json.dumps(json_rows(tmp_path)[0]["v"]) == json.dumps(np.array(value).tolist())
    assert csv_rows(tmp_path) == [{"v": in_csv, "after": "1"}]


def test_a_pillow_image_is_an_array(tmp_path):
    log(tmp_path, {"v": pytest.importorskip("PIL.Image").fromarray(_IMAGE)})
    assert json_rows(tmp_path) == [{"v": _IMAGE.tolist()}]
    assert csv_rows(tmp_path) == [{"v": "<uint8 array of shape (20, 30, 3)>"}]


def test_the_longest_list_fits_the_csv_modules_default_limit(tmp_path):
    log(tmp_path, {"v": [-1.2345678901234567e-100] * 5000})
    assert 100_000 < len(csv_rows(tmp_path)[0]["v"]) < 131_072


def test_a_long_array_is_not_abbreviated(tmp_path):
    log(tmp_path, {"v": np.arange(5000)})
    assert json.loads(csv_rows(tmp_path)[0]["v"]) == list(range(5000))


@pytest.mark.parametrize("make", [lambda: 10**5000, lambda: [10**5000], Unprintable])
def test_a_value_that_cannot_be_printed_costs_only_itself(make, tmp_path, caplog):
    log(tmp_path, {"v": make(), "a": 1})
    assert json_rows(tmp_path)[0]["a"] == 1
    assert csv_rows(tmp_path) == [{"a": "1"}]
    assert 'v" out of the result: reading it raised' in caplog.messages[0]


def test_a_key_has_one_name_in_both_files(tmp_path):
    keys = [None, True, Colour.RED, enum.Enum("Side", "LEFT").LEFT, 99.5]
    log(tmp_path, dict.fromkeys(keys, 1))
    names = ["None", "True", "red", "Side.LEFT", "99.5"]
    assert list(json_rows(tmp_path)[0]) == csv_table(tmp_path)[0] == names


def test_keys_of_any_type_become_distinct_strings(tmp_path):
    log(tmp_path, {"p": {np.int64(5): 1, (1, 2): 2}}, {"q": {7: 3, "7": 4}})
    assert json_rows(tmp_path) == [{"p": {"5": 1, "(1, 2)": 2}}, {"q": {"7": 3, "7 (2)": 4}}]
    assert csv_rows(tmp_path) == [{"p/5": "1", "p/(1, 2)": "2"}, {"q/7": "3", "q/7 (2)": "4"}]


def test_a_value_changed_between_the_two_loggers_is_not_logged_stale(tmp_path):
    class Negate(tune.Callback):
        def on_trial_result(self, result, **info):
            result["v"] = -result["v"]

    log(tmp_path, {"v": 0.0}, loggers=[LosslessJsonLogger(), Negate(), LosslessCSVLogger()])
    assert (tmp_path / "result.json").read_text() == '{"v": 0.0}\n'
    assert csv_rows(tmp_path) == [{"v": "-0.0"}]


def test_resolved_names_and_their_marker_are_kept(tmp_path):
    result = {"e": {"r": 1}, "reward": 1, "metric_aliases": {"reward": "e/r"}}
    log(tmp_path, result)
    assert json_rows(tmp_path) == [result]
    assert csv_rows(tmp_path) == [{"e/r": "1", "reward": "1", "metric_aliases/reward": "e/r"}]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1"])
def test_a_formula_stays_text_in_cells_and_headers(text, tmp_path):
    log(tmp_path, {text: text, "number": -1.5})
    log(tmp_path, {text: "-7"})
    assert csv_table(tmp_path) == [[f"'{text}", "number"], [f"'{text}", "-1.5"], ["-7", ""]]
    assert json_rows(tmp_path)[0][text] == text


def test_a_changed_config_is_never_logged_stale(tmp_path):
    config = {"n": {"lr": 1}, "object": Setting(1), "array": np.zeros(2000), "o": OrderedDict(a=1)}
    driver = Driver(Trial(tmp_path))
    changes = [
        lambda: None,
        lambda: config["n"].update(lr=True),
        lambda: config["n"].update(lr=1.0),
        lambda: setattr(config["object"], "level", 2),
        lambda: config["array"].put(1000, 5),
        lambda: config["o"].update(a=2),
        lambda: config.update(kind=int),
        lambda: config.update(kind=str),
    ]
    expected = []
    for change in changes:
        change()
        driver.report({"config": config}, {"config": copy.deepcopy(config)})
        shown = {**config, "array": config["array"].tolist()}
        expected += [json.dumps({"config": shown}, default=str)] * 2
    assert (tmp_path / "result.json").read_text().splitlines() == expected


def _looped_dict():
    looped = {"kept": 1}
    looped["self"] = looped
    return looped


def _looped_list():
    looped = [1]
    looped += [looped, looped]
    return looped


def _nested(wrap, depth):
    value = 1
    for _ in range(depth):
        value = wrap(value)
    return value


@pytest.mark.parametrize("key", ["bad", "config"])
@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (_looped_dict, "contains itself"),
        (_looped_list, "contains itself"),
        (lambda: _nested(lambda inner: {"k": inner}, 3000), "50 levels"),
        (lambda: _nested(lambda inner: [inner], 3000), "50 levels"),
        (lambda: _nested(lambda inner: [inner, inner], 40), "2,000 values"),
        (lambda: dict.fromkeys(range(2001), 1), "2,000 values"),
    ],
)
def test_a_value_past_a_limit_gets_one_notice_and_the_rest_is_kept(
    key, make, reason, tmp_path, caplog, monkeypatch
):
    for module in (flatten, limits):
        monkeypatch.setattr(module, "MAX_VALUES", 2000)
    results = [{key: make(), "i": 1}, {key: make(), "i": 2}]
    log(tmp_path, *results, loggers=[LosslessJsonLogger()])
    assert [reason in message and key in message for message in caplog.messages] == [True]
    assert [row["i"] for row in json_rows(tmp_path)] == [1, 2]
    log(tmp_path, results[0])
    assert csv_rows(tmp_path)[0]["i"] == "1"


def test_a_result_that_holds_itself_is_logged(tmp_path):
    result = {"i": 1, "config": {}}
    result["me"] = result["config"]["me"] = result
    log(tmp_path, result)
    assert json_rows(tmp_path)[0]["i"] == 1
    assert csv_rows(tmp_path) == [{"i": "1"}]


_keys = st.text('ab/ ,"\n=1', min_size=1, max_size=3) | st.integers(0, 2).map(np.int64)
_numbers = st.floats() | st.integers() | st.floats(width=32).map(np.float32)
_trees = st.recursive(_numbers, lambda inner: st.dictionaries(_keys, inner, max_size=4))


def _finite(tree):
    if isinstance(tree, dict):
        return sorted(number for value in tree.values() for number in _finite(value))
    return [float(tree)] if math.isfinite(float(tree)) else []


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(st.dictionaries(_keys, _trees, max_size=5), min_size=1, max_size=4))
def test_every_finite_number_is_found_again_once(tmp_path_factory, results):
    folder = tmp_path_factory.mktemp("trial")
    results = [{**result, "i": index} for index, result in enumerate(results)]
    before = pickle.dumps(results)
    log(folder, *results[:2])
    log(folder, *results[2:])
    assert pickle.dumps(results) == before
    expected = list(map(_finite, results))
    assert list(map(_finite, json_rows(folder))) == expected
    assert list(map(_finite, csv_rows(folder))) == expected


@given(st.lists(st.floats() | st.floats(-1e-3, 1e-3) | st.floats(width=32).map(np.float32)))
def test_floats_are_spelt_exactly_as_python_and_json_spell_them(values):
    floats = list(map(float, values))
    assert number_list_text(values, as_json=True) == json.dumps(floats)
    assert number_list_text(values, as_json=False) == repr(floats)
