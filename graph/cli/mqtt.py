"""`isotherm mqtt`."""

import os
import signal
import ssl
from urllib.parse import unquote, urlsplit

import click

from graph.clients.api import Client
from graph.clients.mqtt.bridge import Bridge
from graph.clients.mqtt.broker import BrokerOptions
from graph.clients.mqtt.topics import Pattern

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_FILE = click.Path(exists=True, dir_okay=False)


@click.command()
@click.option("--broker", required=True, metavar="URL", help="mqtt[s]://[user@]host[:port]")
@click.option(
    "--topic",
    "patterns",
    required=True,
    multiple=True,
    type=Pattern.parse,
    metavar="PATTERN",
    help="Such as 'zigbee2mqtt/{sensor}'; another {name} becomes topic.name. Can be repeated.",
)
@click.option("--network", required=True, metavar="NAME", help="Where the messages are stored.")
@click.option("--client-id", metavar="ID", help="The session's name, if not isotherm-NETWORK.")
@click.option("--mqtt-version", type=click.Choice(["5", "3.1.1"]), default="5", show_default=True)
@click.option("--ca-file", type=_FILE, help="The authorities to trust, if not the system's.")
@click.option("--cert-file", type=_FILE, help="A client certificate.")
@click.option("--key-file", type=_FILE, help="Its key, if that is a separate file.")
def mqtt(
    broker: str,
    patterns: tuple[Pattern, ...],
    network: str,
    client_id: str | None,
    mqtt_version: str,
    ca_file: str | None,
    cert_file: str | None,
    key_file: str | None,
) -> None:
    """Store the messages of an MQTT broker's topics, until stopped.

    The server and key are ISOTHERM_URL and ISOTHERM_KEY. The broker's password is
    ISOTHERM_MQTT_PASSWORD.
    """
    scheme, user, host, port = _read_url(broker)
    password = os.fsencode(os.environ.get("ISOTHERM_MQTT_PASSWORD", "")) or None
    if password and not user:
        raise click.UsageError("ISOTHERM_MQTT_PASSWORD needs a user: --broker mqtt://user@host.")
    if scheme == "mqtt" and (ca_file or cert_file):
        raise click.UsageError("--ca-file and --cert-file need a --broker with mqtts://.")
    if key_file and not cert_file:
        raise click.UsageError("--key-file needs --cert-file.")
    tls = _tls(ca_file, cert_file, key_file) if scheme == "mqtts" else None
    client_id = client_id or f"isotherm-{network}"
    if not (client_id + user + network).isprintable():
        raise click.UsageError("--network, --client-id and the user name must be printable text.")
    with Client() as client:
        bridge = Bridge(client, network, patterns)

        def stop(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # a second one ends it at once
            bridge.stop()

        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        bridge.run(BrokerOptions(host, port, client_id, mqtt_version == "5", user, password, tls))


def _read_url(text: str) -> tuple[str, str, str, int]:
    """No message quotes the URL, which may hold a password."""
    malformed = click.UsageError("--broker must be mqtt://[user@]host[:port], or mqtts:// for TLS.")
    try:
        url = urlsplit(text)
        host, port = (url.hostname or "").encode("idna").decode(), url.port
    except ValueError:
        raise malformed from None
    if url.scheme not in _PORTS or not host or url.path.strip("/") or url.query or url.fragment:
        raise malformed
    if url.password is not None:
        raise click.UsageError(
            "Put the password in ISOTHERM_MQTT_PASSWORD: any user can read a command line."
        )
    return url.scheme, unquote(url.username or ""), host, port or _PORTS[url.scheme]


def _tls(ca_file: str | None, cert_file: str | None, key_file: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise click.UsageError(f"--ca-file must hold certificates in PEM ({error}).") from None
    try:
        if cert_file:
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        raise click.UsageError(
            f"--cert-file and --key-file must hold a certificate and its unencrypted key in PEM "
            f"({error})."
        ) from None
    return context
