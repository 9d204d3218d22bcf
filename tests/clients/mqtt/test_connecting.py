"""Flags, keys, passwords and TLS."""

import subprocess
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from graph.cli.mqtt import mqtt
from tests.cluster.certificates import Authority
from tests.support.mqtt import Bridge, Mosquitto, program, values

pytestmark = pytest.mark.one_engine
both_versions = pytest.mark.parametrize("version", ["5", "3.1.1"])

PASSWORD = "s3cret pä$$:@/word"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A broker that wants TLS, a client certificate and a password."""
    folder = tmp_path_factory.mktemp("guarded")
    authority = Authority(folder)
    certificate, key = authority.issue("broker", ["127.0.0.1"])
    own_certificate, own_key = authority.issue("bridge", ["127.0.0.1"])
    passwords = folder / "passwords"
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", passwords, "me@farm", PASSWORD], check=True
    )
    guard = [
        f"cafile {authority.file}",
        f"certfile {certificate}",
        f"keyfile {key}",
        "require_certificate true",
        f"password_file {passwords}",
    ]
    with Mosquitto(folder, guard=guard) as broker:
        flags = {
            "--broker": f"mqtts://me%40farm@127.0.0.1:{broker.guarded_port}",
            "--topic": "home/{sensor}",
            "--ca-file": authority.file,
            "--cert-file": own_certificate,
            "--key-file": own_key,
        }
        yield SimpleNamespace(broker=broker, flags=flags)


def listed(flags):
    return [word for flag, value in flags.items() if value is not None for word in (flag, value)]


def refusal(result):
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    return line


@pytest.mark.program
@both_versions
def test_tls_with_a_certificate_and_a_password(server, api, guarded, untimed, tmp_path, version):
    flags = listed(guarded.flags | {"--network": untimed, "--mqtt-version": version})
    with Bridge(tmp_path, server, flags, mqtt_password=PASSWORD) as bridge:
        guarded.broker.publish(("home/attic", "1"))
        bridge.wait_for_log("1 stored")
        assert bridge.stop() == 0
    assert values(api, untimed) == {"attic": [1]}
    assert f"as isotherm-{untimed} (p{5 if version == '5' else 2}, c0" in guarded.broker.log
    assert "s3cret" not in bridge.log
    assert server.key not in bridge.log


@pytest.mark.program
@both_versions
def test_a_wrong_password_gets_one_line_without_it(server, guarded, untimed, version):
    flags = listed(guarded.flags | {"--network": untimed, "--mqtt-version": version})
    line = refusal(server.run("mqtt", *flags, mqtt_password="s3cret, but wrong"))
    assert "ISOTHERM_MQTT_PASSWORD" in line
    assert "s3cret" not in line


@pytest.mark.program
def test_a_certificate_that_is_not_trusted_gets_one_line(server, guarded, untimed):
    another_name = guarded.flags["--broker"].replace("127.0.0.1", "localhost")
    for change in ({"--ca-file": None}, {"--broker": another_name}):
        flags = listed(guarded.flags | {"--network": untimed} | change)
        line = refusal(server.run("mqtt", *flags, mqtt_password=PASSWORD))
        assert "certificate was refused" in line


@pytest.mark.program
@pytest.mark.parametrize("mistake", ["no certificate", "no TLS", "needless TLS"])
def test_a_mistake_that_looks_like_an_outage_is_logged_with_a_hint(
    server, guarded, untimed, tmp_path, mistake
):
    broker = guarded.broker
    plain = {"--broker": f"mqtt://127.0.0.1:{broker.guarded_port}", "--ca-file": None}
    change, hint = {
        "no certificate": ({}, "--cert-file"),
        "no TLS": (plain, "mqtts://"),
        "needless TLS": ({"--broker": f"mqtts://127.0.0.1:{broker.port}"}, "may not speak TLS"),
    }[mistake]
    common = {"--network": untimed, "--cert-file": None, "--key-file": None}
    bridge = Bridge(tmp_path, server, listed(guarded.flags | common | change))
    bridge.launch()
    try:
        bridge.wait_for_log("Trying again")
        assert bridge.stop() == 0
    finally:
        bridge.kill()
    assert hint in bridge.log


@pytest.mark.program
def test_a_wrong_key_network_or_url_gets_one_line_and_no_session(server, api, broker, untimed):
    def run(network=untimed, **settings):
        flags = "--broker", broker.url, "--topic", "#", "--network", network
        return refusal(server.run("mqtt", *flags, **settings))

    line = run(key="s3cret-but-not-a-key")
    assert "key" in line
    assert "s3cret" not in line
    assert "INGEST" in run(key=api.create_key("READ")["secret"])
    assert "ISOTHERM_KEY" in run(key=None)
    assert "no-such-network" in run("no-such-network")
    line = run(url=f"{server.url.replace('//', '//me:s3cret@')}/elsewhere?key=s3cret")
    assert f"{server.url}/elsewhere (ISOTHERM_URL)" in line
    assert "s3cret" not in line
    assert "isotherm-" not in broker.log


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"--broker": "127.0.0.1"}, "--broker must be"),
        ({"--broker": "mqtt://127.0.0.1:port"}, "--broker must be"),
        ({"--broker": "mqtt://me:s3cret@127.0.0.1"}, "Put the password in"),
        ({"--broker": "mqtt://me:s3cret/x@127.0.0.1"}, "--broker must be"),
        ({"--broker": "mqtt://127.0.0.1"}, "needs a user"),
        ({"--broker": "mqtts://me@127.0.0.1", "--ca-file": __file__}, "certificates in PEM"),
        ({"--broker": "mqtts://me@127.0.0.1", "--cert-file": __file__}, "unencrypted key"),
        ({"--ca-file": __file__}, "mqtts://"),
        ({"--key-file": __file__}, "needs --cert-file"),
        ({"--topic": ""}, "cannot be empty"),
        ({"--topic": "a\nb"}, "printable"),
        ({"--topic": "a/#/b"}, "last level"),
        ({"--topic": "a/room-{sensor}"}, "whole level"),
        ({"--topic": "{sensor}/{sensor}"}, "twice"),
        ({"--client-id": "a\tb"}, "printable"),
    ],
)
def test_a_bad_flag_is_named(change, cause):
    flags = {"--broker": "mqtt://me@127.0.0.1", "--topic": "#", "--network": "home"} | change
    # Without a key it connects to nothing, even if a flag slips through.
    variables = {"ISOTHERM_MQTT_PASSWORD": "s3cret", "ISOTHERM_KEY": None}
    result = CliRunner().invoke(mqtt, listed(flags), env=variables)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert "s3cret" not in result.stderr
