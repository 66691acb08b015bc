"""Keyword arguments as the connector's options."""

import ctypes
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from ._paths import SUPPORT

Word: TypeAlias = "str | int | bool | os.PathLike[str]"
Option: TypeAlias = "Word | Iterable[Word] | None"


def spell(value: object) -> str:
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays
        value = value.tolist()
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str | bytes):
        return os.fsdecode(value)
    if isinstance(value, os.PathLike):
        # As a URL, since a blank or a comma would end the path.
        return Path(value).absolute().as_uri()
    if not isinstance(value, Iterable):
        return str(value)
    items = [spell(item) for item in value]
    if any("," in item for item in items):
        raise ValueError(f"bad list {items}: an item cannot hold a comma")
    return ",".join(items)


def option_text(options: Mapping[str, object]) -> str:
    """The key=value words, checked by the connector's own parser. None means the default."""
    words = [f"{key}={spell(value)}" for key, value in options.items() if value is not None]
    for word in words:
        is_name = word.startswith("version=") and word.count("=") == 1  # which may have blanks
        if any(character in word for character in "\t\r\n\0" + " " * (not is_name)):
            raise ValueError(f"bad option {word!r}: it cannot hold white space or NUL")
    text = " ".join(words)
    message = ctypes.create_string_buffer(1024)
    check = ctypes.CDLL(SUPPORT).vol_zarr_check_options
    if check(os.fsencode(text), message, ctypes.c_size_t(len(message))) < 0:
        raise ValueError(message.value.decode(errors="replace"))
    return text
