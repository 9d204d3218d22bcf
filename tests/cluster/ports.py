import random
import socket

# Below the range that outgoing connections draw on, so that none of them can take the port
# while its owner is being restarted.
PORTS = range(10_000, 32_000)


def is_listening(host, port):
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((host, port)) == 0


def free_port():
    for port in random.SystemRandom().sample(PORTS, 100):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise RuntimeError("Found no free port")
