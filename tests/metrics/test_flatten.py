from collections import OrderedDict
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tune_metric_reporter.metrics.flatten import flatten, scan
from tune_metric_reporter.metrics.limits import MAX_DEPTH, MAX_VALUES

KEYS = st.sampled_from(["a", "b", "a/b", "a/b (2)", "", 1, "1", 99.5])
TREES = st.recursive(
    st.dictionaries(KEYS, st.integers() | st.none()),
    lambda trees: st.dictionaries(KEYS, trees | st.integers(), max_size=4),
)


def leaves(tree, keys=()):
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from leaves(value, (*keys, key))
        else:
            yield (*keys, key), value


@given(TREES)
def test_every_value_gets_a_path_of_its_own_in_the_results_order(tree):
    shape, values, problem = scan(tree)
    assert list(zip(shape.chains, values, strict=True)) == list(leaves(tree))
    assert len(flatten(tree)) == len(values)
    assert problem is None


def test_any_mapping_is_a_branch():
    result = {"a": OrderedDict(b=1), "c": MappingProxyType({"d": 2})}
    assert flatten(result) == {"a/b": 1, "c/d": 2}


def test_config_and_aliases_are_no_measurements():
    result = {"config": {"lr": 1}, "e": {"r": 2}, "r": 2, "metric_aliases": {"r": "e/r"}}
    assert flatten(result) == {"e/r": 2}


def test_a_result_that_contains_itself_is_read_once():
    result = {"loss": 1.0, "inner": {"x": 2}}
    result["self"] = result["inner"]["up"] = result
    assert flatten(result) == {"loss": 1.0, "inner/x": 2}
    assert "contains itself" in scan(result).problem


@pytest.mark.parametrize(("depth", "kept"), [(MAX_DEPTH, 2), (MAX_DEPTH + 1, 1), (50_000, 1)])
def test_nesting_is_cut_only_past_the_limit(depth, kept):
    deep = 1
    for _ in range(depth - 1):
        deep = {"d": deep}
    _, values, problem = scan({"deep": deep, "loss": 1.0})
    assert len(values) == kept
    assert problem is None if kept == 2 else f"{MAX_DEPTH} levels" in problem


@pytest.mark.parametrize("is_nested", [True, False])
def test_a_result_past_the_width_limit_keeps_tunes_counters(is_nested):
    wide = dict.fromkeys(range(MAX_VALUES + 1), 1)
    shape, _, problem = scan({**({"wide": wide} if is_nested else wide), "training_iteration": 3})
    assert "training_iteration" in shape.paths
    assert f"{MAX_VALUES:,}" in problem


def test_keys_that_are_equal_but_spelt_differently_are_told_apart():
    assert [list(flatten({"p": {key: 0}})) for key in (1, 1.0, True)] == [
        ["p/1"],
        ["p/1.0"],
        ["p/True"],
    ]


@pytest.mark.parametrize(
    "trees",
    [
        [{"k": 0, "a\0b": 1, "c": 2, "z": 3}, {"k": 0, "a": 1, "b\0c": 2, "z": 3}],
        [{"ab": 1, "c": 2, "z": 3}, {"a": 1, "bc": 2, "z": 3}],
        [{"a": {"x": 1, "y": 2}, "b": {"z": 3}}, {"a": {"x": 1}, "b": {"y": 2, "z": 3}}],
        [{"a": {}, "b": {"x": 1}}, {"a": {"x": 1}, "b": {}}],
    ],
)
def test_results_that_look_alike_do_not_share_a_shape(trees):
    for tree in trees * 2:
        shape, values, _ = scan(tree)
        assert list(zip(shape.chains, values, strict=True)) == list(leaves(tree))
