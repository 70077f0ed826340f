"""A plain, slow encoder, one event at a time. It shares no code with the product."""

import hmac
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import h3
import tzfpy
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


def reference_days(events, secret, settings):
    """The days of valid events as `encode` prints them, sorted by date and user, and the duplicates."""
    by_user = defaultdict(lambda: defaultdict(dict))
    for event in events:
        local = local_time(event, settings)
        user, place = mac(secret, "user", bytes(16), event["user"]), event.get("place")
        if place is None:
            place = f"\ufffd{h3.str_to_int(h3.latlng_to_cell(event['lat'], event['lon'], settings.place_resolution))}"
        visit = (local.astimezone(UTC), int.from_bytes(mac(secret, "place", user, place)[:8], "little"))
        slot = (local.hour * 60 + local.minute) // settings.slot_minutes
        visits = by_user[int.from_bytes(user[:8], "little")][local.date()]
        visits[visit] = min(slot, visits.get(visit, slot))

    days = []
    for user, dates in by_user.items():
        counts, seen = Counter(), []
        for date, visits in sorted(dates.items()):
            if seen and (date - seen[-1]).days > settings.expire_days:
                counts, seen = Counter(), []
            seen.append(date)
            counts.update(place for _, place in visits)
            ranking = sorted(counts, key=lambda place: (-counts[place], place))
            slots = defaultdict(Counter)
            for (_, place), slot in visits.items():
                slots[str(slot)][str(min(ranking.index(place), settings.max_rank))] += 1
            days.append(
                {
                    "version": 1,
                    "user": f"{user:016x}",
                    "date": date.isoformat(),
                    "warm": len(seen) >= settings.min_days and counts.total() >= settings.min_checkins,
                    "slots": {
                        slot: {r: n / ranks.total() for r, n in ranks.items()}
                        for slot, ranks in slots.items()
                    },
                }
            )
    distinct = sum(len(visits) for dates in by_user.values() for visits in dates.values())
    return sorted(days, key=lambda day: (day["date"], day["user"])), len(events) - distinct


def local_time(event, settings):
    time = event["time"]
    if isinstance(time, str):
        moment = datetime.fromisoformat(time)
    else:
        moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=time if time < 1e11 else time / 1000)
    if isinstance(event.get("tz"), int):
        zone = timezone(timedelta(minutes=event["tz"]))
    elif event.get("tz"):
        zone = ZoneInfo(event["tz"])
    elif moment.utcoffset():
        zone = moment.tzinfo
    else:
        zone = ZoneInfo(settings.timezone or tzfpy.get_tz(event["lon"], event["lat"]))
    if moment.tzinfo is None and settings.naive_times == "local":
        return moment.replace(tzinfo=zone)
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(zone)


def mac(secret, purpose, start, name):
    """The last block of AES-CBC over the id's length and bytes."""
    key, data = hmac.digest(secret, f"mobtree {purpose}".encode(), "sha256"), str(name).encode()
    message = len(data).to_bytes(2, "little") + data
    return (
        Cipher(algorithms.AES(key), modes.CBC(start))
        .encryptor()
        .update(message + bytes(-len(message) % 16))[-16:]
    )
