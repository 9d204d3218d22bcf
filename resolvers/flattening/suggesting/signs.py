"""What names and values say about a property. Scores are relative; zero is no sign at all."""

import re
from functools import lru_cache

from cql.rows import Unit

Keys = tuple[str, ...]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+|[℃℉]")


@lru_cache(maxsize=4096)
def words(text: str) -> str:
    """`airTemp_C` is `air temp c`."""
    return " ".join(_WORD.findall(text)).lower()


def _any_word(choices: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(choices.split())})\b".replace("~", " ?"))


_TEMPERATURE = _any_word(
    r"\w*(?<!at)temp(?!lat|o|est|s\w)\w* tmp[cf]? t~[cf] t~air tavg tmean celsius fahrenheit kelvin"
    r" deg~[cf] ℃ ℉ thermo(?:meter|couple)? dry~bulb"
    r" teplota lämpötila температура \w*[温溫気气][度温]"
)
_NOT_MEASURED = _any_word(
    r"dew\w* set~(?:point|temp)\w* set sp target\w* desired requested feels?\w* apparent \w*chill"
    r" heat~index wet~bulb \w*min(?:imum)? \w*max(?:imum)? high(?:est)? low(?:est)? hi lo offset"
    r" threshold alarm alert limit calib\w* correction colou?r forecast delta diff trend rate raw"
    r" std\w* accuracy config\w* settings? previous prev old yesterday soll\w* taupunkt"
)
_OF_THE_ELECTRONICS = _any_word(
    r"cpu\w* gpu mcu soc chip core board pcb internal int die batt?(?:ery)? modem radio gateway"
    r" sys(?:tem)? device~temp\w* switch \w*tempin[cf]?"
)
_NOT_A_READING = _any_word(
    r"id units? status code count index time\w* ts date interval quality qc flag type scale version"
    r" \w*hum\w* rh press\w* rssi snr volt\w* battery lat\w* lon\w* lng seq\w* port channel"
)
_MAIN = _any_word("air ambient current outdoor outside out room actual measured reported main")
_VALUE = _any_word("v val value values state reading result measurement data current avg mean")
_LABEL = _any_word(
    r"n name type kind class key k metric quantity param\w* variable property field label tag id"
    r" path title topic channel measure\w* phenomenon sensor code capability attribute description"
)
_UNIT_KEY = _any_word(r"u \w*units? uom scale")
_UNITS = {
    Unit.CELSIUS: _any_word(r"c cel celsius centigrade ℃ (?:deg|degrees?|t|te?mp\w*?)c metric"),
    Unit.FAHRENHEIT: _any_word(r"f fah fahrenheit ℉ (?:deg|degrees?|t|te?mp\w*?)f imperial"),
    Unit.KELVIN: _any_word(r"k kelvin (?:deg|te?mp)k"),
}
_IMPERIAL = _any_word(r"imperial \w*mph in~hg (?:barom|rain)\w*in")
_CLIMATE = _any_word(r"\w*humid\w* hum rh dew\w*")

_TIME = _any_word(r"\w*time\w* ts t bt dt \w*date\w* at epoch when seen zeit\w* datum fecha utc")
_OF_MEASURING = _any_word(r"measur\w* obs\w* sampl\w* source recorded captur\w* reading updated")
_OF_CARRYING = _any_word(r"recei\w* enqueued\w* sent server ingest\w* process\w* gateway gw local")
_OTHER_TIME = _any_word(
    r"install\w* expir\w* boot\w* start\w* since sun\w* next first setup calib\w* regist\w* build"
    r" previous prev old desired min max until upgrade"
)

_THING = _any_word(
    r"dev(?:ice)?s?(?:id)? sensors?(?:id)? stations?(?:id)? node(?:id)? probes? loggers? thing"
    r" entity asset module meter thermo\w* beacon tag core(?:id)? chip hub equipment machine"
    r" \w*stelle gerät source"
)
_HARDWARE_ID = _any_word(r"(?:dev)?eui mac ieee serial\w* sn s~n imei rom bn icao unique~id")
_ID = _any_word(r"\w{0,10}id(?<!humid)(?<!valid)(?<!ssid) identifier \w*key addr(?:ess)?")
_NAME = _any_word("n name label alias src origin topic host(?:name)? location site room zone")
_NOT_THE_SENSOR = _any_word(
    r"message\w* msg\w* event~id request correlation\w* trace seq\w* dedup\w* context parent row"
    r" record batch transaction session user tenant org\w* account customer owner app\w* profile"
    r" gateway\w* gw network project generation type model version firmware fw api secret token"
    r" previous old wifi ip dst uplink~id entry tz zone~id time~zone tower cell trip job"
    r" subscription"
)
_CARRIER = _any_word(r"gateway\w* gw wifi previous old")
_PART = _any_word("channel ch index idx probe slot")
_MODEL = _any_word("model")
_ADDRESS = re.compile(r"(?=.*\d)(?:(?:0x)?[0-9a-f]{8,}|[0-9a-f]{2}(?:[:-][0-9a-f]{2,}){1,7})", re.I)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_HOLDS_A_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LATITUDE = _any_word("lat latitude")
_LONGITUDE = _any_word("lon lng long longitude")


def _all_words(keys: Keys) -> str:
    return " , ".join(map(words, keys))


def says_temperature(text: str) -> bool:
    return bool(_TEMPERATURE.search(words(text)))


def is_value_key(key: str) -> bool:
    """It holds a reading of something that is named elsewhere."""
    return bool(_VALUE.search(words(key))) and not _NOT_A_READING.search(words(key))


def is_label_key(key: str) -> bool:
    return bool(_LABEL.search(words(key)))


def is_unit_key(key: str) -> bool:
    return bool(_UNIT_KEY.search(words(key)))


def unit_in(text: str) -> Unit | None:
    return next((unit for unit, sign in _UNITS.items() if sign.search(words(text))), None)


def is_imperial(key: str) -> bool:
    return bool(_IMPERIAL.search(words(key)))


def is_climate(key: str) -> bool:
    return bool(_CLIMATE.search(words(key)))


def temperature_score(keys: Keys, labels: Keys, has_unit: bool) -> float:
    """`labels` are the texts that describe the value, such as that of a `type` beside it."""
    last = words(keys[-1])
    if _TEMPERATURE.search(last) and not looks_like_an_id(keys[-1]):
        score = 10 - 0.2 * last.count(" ") - 6 * bool(_NOT_A_READING.search(last))
    elif _NOT_A_READING.search(last):
        return 0
    elif len(keys) > 1 and says_temperature(keys[-2]):
        score = 9 if is_value_key(keys[-1]) else 7
    elif is_value_key(keys[-1]):
        named = any(map(says_temperature, (*labels, *keys)))
        score = 9 if named else 8.5 if has_unit else 2
        score -= 0.5 * (last == "state")
    else:
        named = any(map(says_temperature, labels))
        score = 8 if named or has_unit else 3 if last == "t" else 1 + 0.5 * last.startswith("t")
    around = _all_words(keys + labels)
    score *= 0.4 if _NOT_MEASURED.search(around) else 1
    score *= 0.7 if _OF_THE_ELECTRONICS.search(around) else 1
    return score + 0.5 * (score > 5 and bool(_MAIN.search(around)))


def time_score(keys: Keys, *, is_number: bool) -> float:
    last, around = words(keys[-1]), _all_words(keys)
    named = bool(_TIME.search(last) or _OF_MEASURING.search(last))
    if is_number and (_ID.search(last) or _HARDWARE_ID.search(last) or not _TIME.search(around)):
        return 3 * named
    score = 5 + 2 * named + bool(_OF_MEASURING.search(last)) - bool(_OF_CARRYING.search(last))
    return score * (0.2 if _OTHER_TIME.search(around) else 1)


def is_of_carrying(key: str) -> bool:
    return bool(_OF_CARRYING.search(words(key)))


def id_score(keys: Keys, value: str | int) -> float:
    last = words(keys[-1])
    near = _all_words(keys[-2:])
    text = value if isinstance(value, str) else ""
    if _HOLDS_A_DATE.search(text):
        return 0
    is_address = bool(_ADDRESS.fullmatch(text))
    if _HARDWARE_ID.search(last):
        score = 8.5
    elif _ID.search(last):
        score = 9 if _THING.search(last) else 8 if _THING.search(near) else 5 + 2.2 * is_address
        score -= 2.5 * ("addr" in last) + 1.5 * bool(score < 7 and _UUID.fullmatch(text))
    elif _THING.fullmatch(last):
        score = 7
    elif _NAME.search(last):
        score = 6.5 if _THING.search(near) else 4
    elif "urn:" in text:
        return 3
    else:
        return 0
    is_plain = _THING.search(last) and not _CARRIER.search(near)
    return score * (0.25 if _NOT_THE_SENSOR.search(last if is_plain else near) else 1)


def numbers_a_part(key: str) -> bool:
    return bool(_PART.fullmatch(words(key)))


def names_a_model(key: str) -> bool:
    return bool(_MODEL.fullmatch(words(key)))


def looks_like_an_id(key: str) -> bool:
    return bool(_ADDRESS.fullmatch(key) or _UUID.fullmatch(key) or re.fullmatch(r"[\d.]{4,}", key))


def is_latitude(key: str) -> bool:
    return bool(_LATITUDE.search(words(key)))


def is_longitude(key: str) -> bool:
    return bool(_LONGITUDE.search(words(key)))
