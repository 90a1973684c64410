"""A game's values as JSON, which by itself has no bytes, no large integers and only text keys."""

import struct


def to_json(value):
    match value:
        case None | bool() | str():
            return value
        case int():
            return {"int": str(value)}
        case float():
            return {"float": struct.pack(">d", value).hex()}
        case bytes():
            return {"bytes": value.hex()}
        case dict():
            return {"map": [[to_json(key), to_json(item)] for key, item in value.items()]}
    return [to_json(item) for item in value]


def from_json(data):
    match data:
        case {"int": digits}:
            return int(digits)
        case {"float": bits}:
            return struct.unpack(">d", bytes.fromhex(bits))[0]
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"map": pairs}:
            return {from_json(key): from_json(item) for key, item in pairs}
        case list():
            return [from_json(item) for item in data]
    return data


def as_in_javascript(value):
    """The nearest that a language can come if it has one type of number, and only text keys."""
    match value:
        case float() if value.is_integer() and abs(value) < 2**53 and repr(value) != "-0.0":
            return int(value)
        case list():
            return [as_in_javascript(item) for item in value]
        case dict():
            indexes = sorted(key for key in value if isinstance(key, int) and 0 <= key < 2**32 - 1)
            keys = [*indexes, *(key for key in value if key not in indexes)]
            return {str(key): as_in_javascript(value[key]) for key in keys}
    return value
