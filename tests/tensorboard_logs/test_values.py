import copy
import enum
import io
import math
import subprocess
import sys
import tempfile
from collections import Counter, deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.events import histograms, raw_values, series
from tests.tensorboard_logs.conftest import log_results
from tests.tuning import HAS_NEW_STACK

NAN = math.nan


@pytest.mark.parametrize(
    ("value", "number"),
    [
        (np.float16(0.5), 0.5),
        (np.longdouble(0.5), 0.5),
        (np.uint8(200), 200),
        (np.uint64(2**63), 2**63),
        (np.bool_(True), 1),
        (False, 0),
        (np.array(0.5), 0.5),
        (np.array([0.5]), 0.5),
        (torch.tensor([[0.5]]), 0.5),
        (torch.tensor(0.5, requires_grad=True), 0.5),
        (torch.tensor(0.5, dtype=torch.bfloat16), 0.5),
        (torch.tensor(True), 1),
        (2**70, 2**70),
        (Decimal("0.5"), 0.5),
        (Fraction(1, 2), 0.5),
        (-math.inf, -math.inf),
        (1e300, math.inf),
        (-(10**400), -math.inf),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_real_number_is_a_scalar(value, number, log):
    assert series(log({"x": value, "y": 1})) == {"x": [(1, number)], "y": [(1, 1)]}


@pytest.mark.parametrize("gap", [NAN, None, [], torch.tensor(NAN), np.array([]), [NAN]])
def test_a_gap_writes_nothing_and_says_nothing(gap, log, caplog):
    tags = [value.tag for _, value in raw_values(log({"x": gap}))]
    assert "ray/tune/x" not in tags
    assert not caplog.records


@pytest.mark.skipif(not HAS_NEW_STACK, reason="needs MetricsLogger")
def test_rllibs_stats_objects_are_read_without_being_reset(log):
    from ray.rllib.utils.metrics.metrics_logger import MetricsLogger

    metrics = MetricsLogger()
    for value in (1.0, 3.0):
        metrics.log_value("total", value, reduce="sum")
        metrics.log_value("series", value, reduce="item_series")
        metrics.log_value("spread", value, reduce="percentiles", percentiles=[50], window=10)
    folder = log({"m": metrics.stats})
    assert series(folder) == {"m/total": [(1, 4)], "m/spread/50": [(1, 2)]}
    assert histograms(folder)["m/series"][0][1].sum == 4
    assert metrics.peek("total") == 4


@pytest.mark.parametrize(
    ("value", "finite"),
    [
        ([1.0, NAN], [1]),
        ([1.0, None, math.inf, -math.inf], [1]),
        ([1e30, 2e30], [1e30, 2e30]),
        ([-1.7e308, 1.7e308], [-1.7e308, 1.7e308]),
        ((1.0, 2.0), [1, 2]),
        (deque([1, 2]), [1, 2]),
        ([True, False], [1, 0]),
        ([[1, 2], [3, 4]], [1, 2, 3, 4]),
        ([torch.tensor(1.0), torch.tensor(2.0)], [1, 2]),
        (torch.ones(2, 2), [1] * 4),
        (np.full((5, 5, 5), 2, np.int8), [2] * 125),
    ],
)
def test_a_sequence_is_a_histogram_of_its_finite_values(value, finite, log, recwarn):
    ((_, histogram),) = histograms(log({"x": value}))["x"]
    assert (histogram.min, histogram.max) == (min(finite), max(finite))
    assert histogram.num == sum(histogram.bucket) == len(finite)
    assert not [w for w in recwarn if w.category is RuntimeWarning]


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=300))
def test_each_value_is_counted_in_the_bucket_that_holds_it(values):
    with tempfile.TemporaryDirectory() as folder:
        ((_, histogram),) = histograms(log_results(folder, [{"x": values}]))["x"]
    assert histogram.ByteSize() < 1000
    assert histogram.sum == pytest.approx(math.fsum(values), abs=1e-3)
    assert histogram.sum_squares == pytest.approx(math.fsum(v * v for v in values))
    for limit, count in zip(histogram.bucket_limit, np.cumsum(histogram.bucket), strict=True):
        assert count == sum(value <= limit for value in values)


@pytest.mark.parametrize(
    ("count", "buckets"), [(2, 2), (840, 29), (841, 30), (8192, 30), (8193, 30), (40_000, 30)]
)
def test_a_histogram_of_any_length_adds_up(count, buckets, log):
    values = list(range(count, 0, -1))
    ((_, histogram),) = histograms(log({"x": values}))["x"]
    assert len(histogram.bucket) == len(histogram.bucket_limit) == buckets
    assert sum(histogram.bucket) == count
    assert (histogram.sum, histogram.sum_squares) == (sum(values), sum(v * v for v in values))


@pytest.mark.parametrize("kind", [np.float64, np.float32, np.float16, np.uint8, bool])
@pytest.mark.parametrize("has_nan", [False, True])
def test_a_large_array_is_counted_as_a_small_one_is(kind, has_nan, log):
    array = np.random.default_rng(0).uniform(0, 60, (5000, 10)).astype(kind).T
    if has_nan and array.dtype.kind == "f":
        array[0, 0] = NAN
    before = array.copy()
    ((_, histogram),) = histograms(log({"x": array}))["x"]
    values = array[array == array].astype(float)
    assert list(np.cumsum(histogram.bucket)) == [
        (values <= e).sum() for e in histogram.bucket_limit
    ]
    assert (histogram.min, histogram.max) == (values.min(), values.max())
    assert (histogram.sum, histogram.sum_squares) == pytest.approx((values.sum(), values @ values))
    assert np.array_equal(array, before, equal_nan=has_nan)


@pytest.mark.parametrize(
    ("mirror_of", "is_kept"),
    [(lambda rewards: rewards, False), (list, False), (lambda rewards: [*rewards, 7.0], True)],
    ids=["the same list", "a copy", "other values"],
)
def test_a_mirrored_list_is_kept_only_if_it_differs(mirror_of, is_kept, log):
    rewards = [3.0, 1.0, 2.0]
    mirror = {"hist_stats": {"episode_reward": mirror_of(rewards)}}
    stats = {"episode_reward": rewards, "unrelated": rewards}
    charted = histograms(log({"sampler_results": mirror, "hist_stats": stats}))
    assert {"hist_stats/episode_reward", "hist_stats/unrelated"} <= set(charted)
    assert ("sampler_results/hist_stats/episode_reward" in charted) == is_kept


@pytest.mark.parametrize(
    "wrap", [list, np.array, torch.tensor, lambda row: [np.array(row)], lambda row: np.array([row])]
)
def test_a_histogram_leaves_the_reported_values_in_their_order(wrap, log):
    value = wrap(np.array([3.0, 1.0, 2.0]))
    ((_, histogram),) = histograms(log({"x": value}))["x"]
    assert (histogram.min, histogram.max) == (1, 3)
    assert np.ravel(value).tolist() == [3, 1, 2]


def test_a_series_of_one_item_stays_in_its_histogram(log):
    folder = log({"x": [3.0, 5.0]}, {"x": 4.0}, {"x": []})
    assert [(step, h.sum) for step, h in histograms(folder)["x"]] == [(1, 8), (2, 4)]
    assert series(folder) == {}


def test_a_scalar_that_becomes_a_list_or_text_gets_a_tag_for_each(log):
    folder = log({"x": 4.0}, {"x": [3.0, 5.0]}, {"x": "done"}, {"x": 6})
    assert series(folder) == {"x": [(1, 4), (4, 6)]}
    assert list(series(folder, "histograms")) == ["x/histogram"]
    assert series(folder, "text") == {"x/text": [(3, [b"done"])]}


def test_keys_that_ray_would_give_one_tag_are_all_kept(log):
    curves = series(log({"a b": 1, "a_b": 2, "a/b": 3, "a": {"b": 4}, "c d": 5}))
    assert sorted(points[0][1] for points in curves.values()) == [1, 2, 3, 4, 5]
    assert (curves["a_b"], curves["a/b"], curves["c_d"]) == ([(1, 2)], [(1, 4)], [(1, 5)])


def test_a_late_key_does_not_take_over_anothers_tag(log):
    curves = series(log({"a b": 1}, {"a_b": 2}, {"a b": 3}))
    assert sorted(curves.values()) == [[(1, 1), (3, 3)], [(2, 2)]]


def endless_list():
    endless = []
    endless += [endless, endless]
    return endless


@pytest.mark.parametrize(
    "value", [[[1], [1, 2]], [1, [2]], object(), 1j, b"raw", [1, "a"], [{"a": 1}], endless_list()]
)
def test_what_cannot_be_charted_gets_one_notice_for_its_key(value, log, caplog):
    folder = log(*[{"odd": value, "odd2": value, "loss": 1}] * 3)
    assert [record.getMessage().split()[0] for record in caplog.records] == ['"odd"', '"odd2"']
    assert len(series(folder)["loss"]) == 3


def test_a_result_that_contains_itself_gets_one_notice(log, caplog):
    result = {"loss": 1}
    result["self"] = result
    assert series(log(result, result)) == {"loss": [(1, 1), (2, 1)]}
    assert len(caplog.records) == 1


def test_text_is_written_when_it_changes(log):
    results = [{"phase": phase, "date": phase} for phase in ("warm_up", "warm_up", "main")]
    assert series(log(*results), "text") == {"phase": [(1, [b"warm_up"]), (3, [b"main"])]}


@pytest.mark.parametrize("text", ["<b>x</b>", "*x* _y_", "# x", "[x](y)", "1. x", "a\nb", "&lt;"])
def test_text_is_shown_as_it_was_written(text, log):
    from html import escape

    from tensorboard.plugin_util import markdown_to_safe_html

    ((_, (stored,)),) = series(log({"note": text}), "text")["note"]
    assert escape(text, quote=False) in markdown_to_safe_html(stored)


def frames(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def stored_image(folder):
    (value,) = [value for _, value in raw_values(folder) if value.HasField("image")]
    assert value.tag == "ray/tune/x"
    return Image.open(io.BytesIO(value.image.encoded_image_string))


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image,
        lambda image: image.transpose(2, 0, 1),
        lambda image: image / 255,
        lambda image: image.astype(float),
        lambda image: torch.tensor(image).permute(2, 0, 1),
    ],
)
def test_an_image_keeps_its_pixels_in_either_layout(convert, log):
    image = frames(6, 8, 3)
    assert np.array_equal(stored_image(log({"x": convert(image)})), image)


@pytest.mark.parametrize("channels", [1, 4])
def test_grey_and_transparent_images_need_no_pillow(channels, log, monkeypatch):
    image = frames(6, 8, channels)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "PIL", None)
        folder = log({"x": image})
    assert np.array_equal(stored_image(folder), image.squeeze())


@pytest.mark.parametrize(
    ("value", "size", "frame_count"),
    [
        (frames(6, 8, 1), (8, 6), 1),
        (list(frames(2, 6, 8, 3)), (16, 6), 1),
        (frames(3, 3, 6, 8), (16, 12), 1),
        (frames(5, 6, 8, 3), (8, 6), 5),
        (frames(2, 5, 3, 6, 8), (16, 6), 5),
        ([frames(1, 5, 3, 6, 8)], (8, 6), 5),
    ],
)
def test_images_become_a_grid_and_video_an_animation(value, size, frame_count, log):
    image = stored_image(log({"x": value}))
    assert (image.size, image.n_frames) == (size, frame_count)


def test_a_missing_imaging_package_is_named(log, caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    log({"x": frames(5, 6, 8, 3)})
    assert "pip install pillow" in caplog.text


@pytest.mark.slow
def test_logging_imports_no_torch(tmp_path):
    code = (
        "import sys; from tests.tensorboard_logs.conftest import log_results;"
        "log_results(sys.argv[1], [{'a': 1, 'b': (1, 2), 'c': 'text'}], {'lr': 1});"
        "log_results(sys.argv[1], [{'a': 1, 'training_iteration': 2}]);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    assert (list(series(tmp_path)), list(histograms(tmp_path))) == (["a"], ["b"])


def test_a_key_that_is_no_string_has_the_name_it_has_in_the_other_logs(log):
    class Metric(str, enum.Enum):
        LOSS = "loss"

    assert set(series(log({Metric.LOSS: 1, None: 2, True: 3}))) == {"loss", "None", "True"}


KEYS = st.text("ab /_[é", max_size=3) | st.integers(0, 3)
NUMBERS = st.floats(width=32) | st.integers(-1000, 1000) | st.floats(width=16).map(np.float16)
RESULTS = st.recursive(
    st.dictionaries(KEYS, NUMBERS | st.none() | st.text(max_size=3)),
    lambda trees: st.dictionaries(KEYS, trees | NUMBERS, max_size=5),
)


def finite_numbers(tree):
    for value in tree.values():
        if isinstance(value, dict):
            yield from finite_numbers(value)
        elif value is not None and not isinstance(value, str) and math.isfinite(value):
            yield float(value)


@pytest.mark.slow
@given(st.lists(RESULTS, min_size=1, max_size=3), st.sampled_from(["ray/tune", ""]))
def test_every_finite_number_is_found_again_once_and_the_result_is_unchanged(results, prefix):
    before = repr(copy.deepcopy(results))
    with tempfile.TemporaryDirectory() as folder:
        curves = series(log_results(folder, results, prefix=prefix), prefix="")
    found = Counter(point for points in curves.values() for point in points)
    expected = Counter((i, n) for i, r in enumerate(results, 1) for n in finite_numbers(r))
    assert Counter({point: n for point, n in found.items() if math.isfinite(point[1])}) == expected
    assert all(len(dict(points)) == len(points) for points in curves.values())
    assert repr(results) == before
