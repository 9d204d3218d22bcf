import pytest

from tests.support.mqtt import Bridge, Mosquitto


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "broker") as running:
        yield running


@pytest.fixture
def bridge_to(tmp_path, broker):
    """Makes a bridge from `broker`, which `with` starts."""

    def make(server, network, *topics, version="5", **settings):
        flags = ["--broker", broker.url, "--network", network, "--mqtt-version", version]
        for topic in topics or ["home/{sensor}"]:
            flags += ["--topic", topic]
        return Bridge(tmp_path, server, flags, **settings)

    return make


@pytest.fixture
def untimed(api):
    """A network for bare numbers."""
    return api.create_network(idProperties=[], timestampProperty=None, temperatureProperty="value")
