"""The mutations that many tests make."""


def delete_readings(api, network, sensor, start, stop):
    api.data(
        "mutation($n: String!, $s: String!, $from: DateTime!, $to: DateTime!) {"
        " deleteReadings(network: $n, sensor: $s, from: $from, to: $to) { name } }",
        n=network,
        s=sensor,
        **{"from": start, "to": stop},
    )


def delete_sensor(api, network, sensor):
    query = "mutation($n: String!, $s: String!) { deleteSensor(network: $n, name: $s) }"
    api.data(query, n=network, s=sensor)


def delete_network(api, network):
    api.data("mutation($n: String!) { deleteNetwork(name: $n) }", n=network)


def change_mapping(api, network, **mapping):
    api.data(
        "mutation($n: String!, $m: MappingInput) {"
        " updateNetwork(name: $n, changes: {mapping: $m}) { id } }",
        n=network,
        m=mapping,
    )
