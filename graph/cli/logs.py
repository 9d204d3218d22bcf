"""The log: ours and uvicorn's warnings, on standard error."""

from typing import Any

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s [%(process)d] %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "isotherm": {"level": "INFO"},
        # The driver logs a traceback for each attempt to reconnect, and can quote stored values.
        "cassandra": {"level": "CRITICAL"},
    },
}
