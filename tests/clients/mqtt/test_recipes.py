"""The manual's recipes as they are printed, with a mock of each sender."""

import re
import shlex
from unittest.mock import ANY

import pytest

from tests.support.mqtt import MANUAL, Bridge, Mosquitto, readings, rejected

pytestmark = [pytest.mark.program, pytest.mark.slow, pytest.mark.one_engine]

RECIPES = dict(re.findall(r"^### (.*?)\n(.*?)(?=^### |\Z)", MANUAL, re.M | re.S))
TEN = "2025-03-09T10:00:00.000Z"
READINGS = {
    "Zigbee2MQTT": {"attic": [(TEN, 20.84)]},
    "Tasmota": {
        "porch/AM2301": [(TEN, 5)],
        "boiler/DS18B20-1": [(TEN, 60.5)],
        "boiler/DS18B20-2": [(TEN, 38.2)],
    },
    "ESPHome": {"greenhouse": [(ANY, 18.4)]},
    "ChirpStack": {"0011223344556677": [("2025-03-09T10:00:00.641Z", 6.5)]},
    "The Things Stack": {"coldroom-07": [("2025-03-09T10:00:00.999Z", 4.25)]},
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_gives_its_readings(server, api, tmp_path, name):
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", RECIPES[name], re.M | re.S))
    network = api.data(blocks["graphql"])["createNetwork"]["name"]
    flags = shlex.split(blocks["sh"].replace("\\\n", ""))[2:]
    only_qos_0 = name == "The Things Stack"
    with Mosquitto(tmp_path, *(["max_qos 0"] if only_qos_0 else [])) as broker:
        flags[flags.index("--broker") + 1] = broker.url
        with Bridge(tmp_path, server, flags) as bridge:
            messages = [line.split(" ", 1) for line in blocks["text"].splitlines()]
            broker.publish(*messages, qos=0 if only_qos_0 else 1)
            bridge.wait_until(lambda: api.sensor(network, list(READINGS[name])[-1], "name"))
            assert bridge.stop() == 0
    assert readings(api, network) == READINGS[name]
    assert rejected(api, network) == []
    assert "with the warning" not in bridge.log
    assert ("only at QoS 0" in bridge.log) == only_qos_0
