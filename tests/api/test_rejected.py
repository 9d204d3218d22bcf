import json

from tests.support.readings import at, codes, hourly, reading, temperatures


def kept(api, network, first=100):
    return api.every(
        network,
        None,
        "rejectedMessages",
        "receivedAt text rejections { code pointer }",
        first=first,
    )


def retry(api, network, **mapping):
    api.data(
        "mutation($n: String!, $m: MappingInput) { "
        "updateNetwork(name: $n, changes: {mapping: $m}) { id } }",
        n=network,
        m=mapping,
    )
    result = api.data(
        "mutation($n: String!) { retryRejectedMessages(network: $n) { passed remaining } }",
        n=network,
    )
    return tuple(result["retryRejectedMessages"].values())


def test_messages_are_kept_whole_newest_first(api):
    network = api.create_network()
    first, second = {"serial": "a", "timestamp": at()}, {"id": "a", "timestamp": "soon"}
    api.ingest(network, [reading("a", at(), 1), first], receivedAt=at(5))
    result = api.ingest(network, f'{json.dumps(second)}\n{{"broken": \n', receivedAt=at(6))

    assert [problem["pointer"] for problem in result["rejections"]] == ["/0", "/1"]
    broken, *whole = kept(api, network, first=2)
    assert (broken["text"].strip(), codes(broken["rejections"])) == (
        '{"broken":',
        ["NOT_AN_OBJECT"],
    )
    assert [
        (each["receivedAt"], json.loads(each["text"]), codes(each["rejections"])) for each in whole
    ] == [
        (at(6), second, ["BAD_TIMESTAMP"]),
        (at(5), first, ["MISSING_ID"]),
    ]


def test_mending_the_mapping_and_retrying_loses_and_doubles_nothing(api):
    network = api.create_network(idProperties=["serial"])
    api.ingest(network, [reading("a", at(n % 300), n) for n in range(400)] + [{"no": "id"}])

    assert retry(api, network) == (0, 401)
    assert retry(api, network, idProperties=["id"]) == (400, 1)
    assert retry(api, network) == (0, 1)
    assert temperatures(api, network, "a") == [
        (at(n), n + 300 if n < 100 else n) for n in range(300)
    ]
    assert len(api.every(network, "a", "events", "timestamp")) == 400
    assert sum(row[2] for row in hourly(api, network)) == 300
    assert [each["text"] for each in kept(api, network)] == ['{"no":"id"}']


def test_only_a_messages_rejected_events_are_retried(api):
    network = api.create_network(timestampProperty="r.t", temperatureProperty="r.v")
    times = [at(), "09.03.2025 10:01", "2025|03|09 10:02"]
    api.ingest(
        network, {"id": "a", "serial": "b", "r": [{"t": t, "v": v} for v, t in enumerate(times)]}
    )

    assert retry(api, network, idProperties=["serial"], timestampFormat="%d.%m.%Y %H:%M") == (0, 1)
    assert [problem["pointer"][:4] for problem in kept(api, network)[0]["rejections"]] == ["/r/2"]
    assert retry(api, network, idProperties=["id"], timestampFormat="%Y|%m|%d %H:%M") == (1, 0)
    assert temperatures(api, network, "a") == [(at(), 0), (at(2), 2)]
    assert temperatures(api, network, "b") == [(at(1), 1)]


def test_a_retry_keeps_the_original_sensor_and_time_of_arrival(api):
    network = api.create_network()
    api.ingest(network, {"temperature": 4}, sensor="shelf", receivedAt=at(7))

    assert retry(api, network, arrivalTimeFallback=True) == (1, 0)
    assert temperatures(api, network, "shelf") == [(at(7), 4)]


def test_a_message_of_many_megabytes_is_kept_whole(api):
    network = api.create_network()
    message = reading("a", at(), 1, text="".join(f"{n:07} " for n in range(1_900_000)))

    assert codes(api.ingest(network, message)["rejections"]) == ["TOO_LARGE"]
    assert [json.loads(each["text"]) for each in kept(api, network)] == [message]
    assert retry(api, network) == (0, 1)
