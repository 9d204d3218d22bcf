import json

import pytest

from tests.support.flattening import T, codes, columns, run


def retry(kept, *mapping, **more):
    return run(kept.text, *mapping, only=[problem.pointer for problem in kept.rejections], **more)


def half_rejected(elements=2):
    readings = [{"t" if n % 2 == 0 else "at": T, "n": n} for n in range(elements)]
    message = {"id": "a", "sent": T, "r": readings, "other": [{"t": T}, {"t": "soon"}]}
    [kept] = run([message], time="r.t").rejected_messages
    return kept


@pytest.mark.parametrize("elements", [2, 1000])
def test_only_the_rejected_events_are_retried(elements):
    result = retry(half_rejected(elements), time="r.at")
    assert [cell["r.n_long"] for cell in columns(result)] == list(range(1, elements, 2))
    assert result.rejected_messages == []


def test_a_mapping_that_unrolls_further_gives_all_that_is_inside():
    [kept] = run({"id": "a", "r": [{"t": T}] * 3}).rejected_messages
    assert len(retry(kept, time="r.t").events) == 3


def test_a_mapping_that_unrolls_less_gives_the_message_once():
    assert len(retry(half_rejected(6), time="sent").events) == 1


@pytest.mark.parametrize("wrong", ["nowhere", "other.t", "r.nowhere"])
def test_a_failed_retry_does_not_widen_the_next(wrong):
    [kept] = retry(half_rejected(), time=wrong).rejected_messages
    result = retry(kept, time="r.t", arrival_time_fallback=True)
    assert [cell["r.n_long"] for cell in columns(result)] == [1]


def test_a_message_rejected_throughout_keeps_few_problems():
    [kept] = run({"r": [{"t": T}] * 5000, "name": "a"}, time="r.t").rejected_messages
    assert len(kept.rejections) == 101
    assert len(retry(kept, ["name"], "r.t").events) == 5000


def test_what_is_no_object_stays_rejected():
    good = json.dumps({"id": "a", "t": T})
    kept = run(f'{good}\n{{"id"\n[{good}]\n"text"').rejected_messages
    assert [codes(retry(message).rejections) for message in kept] == [["NOT_AN_OBJECT"]] * 3


def test_a_decoded_message_is_kept_with_its_numbers():
    message = {"t": T, "big": 10**30, "far": float("-inf"), "word": 'a "Infinity"'}
    [kept] = run([message]).rejected_messages
    assert json.loads(kept.text) == message
    assert codes(retry(kept, ["big"], value=None).warnings) == ["BAD_VALUE"]
