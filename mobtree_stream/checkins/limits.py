"""Limits on input. Each is far above real use; what passes one becomes a reject."""

MAX_MESSAGE_BYTES = 4 * 2**20  # four times Kafka's default; decoding can take eighty times as much memory
MAX_EVENTS_PER_MESSAGE = 250_000
MAX_ID_BYTES = 1024
MAX_VISITS_PER_DAY = 100_000  # for one user: more than one a second
EARLIEST_YEAR = 1980  # what is older is a placeholder, or digits such as 20240305 read as an epoch
