"""What `/metrics` reports. A gauge's mode says how a server's workers combine."""

from prometheus_client import Counter, Gauge, Histogram

UNSETTLED_NOTES = Gauge(
    "isotherm_unsettled_notes",
    "Changes that averages, latest values and counts may not include yet.",
    multiprocess_mode="livesum",
)
UNSETTLED_AGE = Gauge(
    "isotherm_unsettled_age_seconds", "The age of the oldest of them.", multiprocess_mode="livemax"
)
SUBSCRIPTIONS = Gauge("isotherm_subscriptions", "Open subscriptions.", multiprocess_mode="livesum")
ACCEPTED = Counter("isotherm_events_accepted", "Events stored by ingest.")
REJECTED = Counter("isotherm_events_rejected", "Events rejected by ingest.")
REPLAYED = Counter("isotherm_notes_replayed", "Changes applied again after a failure or a crash.")
SET_ASIDE = Counter("isotherm_notes_set_aside", "Changes that could not be applied.")
ERRORS = Counter("isotherm_errors", "Errors answered, by their code.", ["code"])
FAST_PATH_FALLBACKS = Counter(
    "isotherm_fast_path_fallbacks", "Lists and objects that the executor had to complete twice."
)
OPERATIONS = Histogram("isotherm_operation_seconds", "Time to run an operation.", ["type"])
