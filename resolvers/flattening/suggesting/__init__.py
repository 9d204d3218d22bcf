"""Likely mappings for a sample."""

from cql.rows import Mapping
from resolvers.flattening.payloads import read_payload


def suggest_mappings(payload: object, now: int) -> list[Mapping]:
    """Best first."""
    keys = [k for m in read_payload(payload).values[:100] if isinstance(m, dict) for k in m]

    def named(*words: str) -> str | None:
        return next((k for k in keys if k.isidentifier() and k.lower().endswith(words)), None)

    sensor, time = named("id"), named("time", "timestamp", "ts")
    temperature = named("temp", "temperature")
    return [Mapping((sensor,) if sensor else (), time, temperature)] if temperature else []
