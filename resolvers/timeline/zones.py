"""Time zones, as mappings and queries name them."""

from contextlib import suppress
from functools import lru_cache

from whenever import Instant, TimeZoneNotFoundError

from resolvers.errors import BadInput


@lru_cache(256)
def zone_name(given: str) -> str:
    """The zone's name as the IANA database spells it."""
    if given.lower() != "localtime":  # the server's own zone, on some systems
        with suppress(TimeZoneNotFoundError):
            return str(Instant.from_timestamp(0).to_tz(given).tz_id)
    raise BadInput(
        f'"{given[:100]}" is not a time zone. Use an IANA name, such as Europe/Warsaw or UTC.'
    )


def is_zone(given: str) -> bool:
    with suppress(BadInput):
        return bool(zone_name(given))
    return False
