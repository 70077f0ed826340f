#!/bin/sh
# Sends two check-ins with kcat, one JSON event a line. Run: examples/kcat.sh
set -eu
now=$(date +%s)

kcat -P -b "${MOBTREE_KAFKA:-127.0.0.1:9092}" -t "${MOBTREE_NAMESPACE:-mobtree}.checkins" \
    -z zstd -X enable.idempotence=true <<END
{"user": "ann", "time": $now, "place": "cafe-17", "lat": 35.68, "lon": 139.76, "tz": "Asia/Tokyo"}
{"user": "bob", "time": $now, "lat": 52.52, "lon": 13.40}
END
