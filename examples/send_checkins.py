"""Sends two check-ins to the Kafka in MOBTREE_KAFKA. Run: python examples/send_checkins.py"""

from datetime import UTC, datetime

from streams.publisher import Publisher

now = datetime.now(UTC)

# Leaving the block waits for Kafka, and raises PublishError if an event was invalid or not delivered.
with Publisher() as publisher:
    publisher.send({"user": "ann", "time": now, "place": "cafe-17", "tz": "Asia/Tokyo"})
    publisher.send({"user": "bob", "time": now, "lat": 52.52, "lon": 13.40})

print(f"Delivered {publisher.delivered} events.")
