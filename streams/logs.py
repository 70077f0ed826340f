"""The log, on standard error: a line of text or a JSON object for each record."""

import json
import logging
import os
import time
import traceback

# Their failures reach us as errors, which we explain.
_NOISY = ("aiohttp", "aiokafka", "asyncio", "faust", "mode")


def set_up(form: str = "text") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if form == "json" else _Text())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("streams").setLevel(logging.INFO)
    for name in _NOISY:
        logging.getLogger(name).setLevel(logging.INFO if debugging() else logging.CRITICAL)


def debugging() -> bool:
    return os.environ.get("MOBTREE_DEBUG", "").lower() in ("1", "true", "yes")


def is_json() -> bool:
    return any(isinstance(handler.formatter, _Json) for handler in logging.getLogger().handlers)


def trace_of(error: BaseException) -> str:
    """Where it happened, and its type. Its message might quote an event, so only MOBTREE_DEBUG shows it."""
    if debugging():
        return "".join(traceback.format_exception(error)).rstrip()
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        # A control character in a message could pass for another line, or command the terminal.
        message = "".join(c if c.isprintable() else repr(c)[1:-1] for c in fields["message"])
        return f"{fields['time']} {record.levelname} {message}\n{fields.get('trace', '')}".rstrip()


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record))


def _fields(record: logging.LogRecord) -> dict[str, str]:
    second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
    fields = {
        "time": f"{second}.{int(record.msecs):03d}Z",
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": record.getMessage(),
    }
    if record.exc_info and record.exc_info[1]:
        fields["trace"] = trace_of(record.exc_info[1])
    return fields
