"""A file of check-ins to 32 fitted centres, with pandas and MiniBatchKMeans: with_pandas.py FILE

It is spared pseudonyms and the checks of each row, and takes its ranks from the whole file at once, not date by
date. It prints the counts of days and of warm days, which are checked against mobtree's.
"""

import json
import sys

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

SLOTS, MAX_RANK = 48, 4

rows = pd.read_csv(
    sys.argv[1],
    engine="pyarrow",
    usecols=["user", "time", "place"],
    dtype={"time": "string[pyarrow]"},
    dtype_backend="pyarrow",
)
rows = rows.dropna()
# Each distinct time is parsed once. Its first 19 characters are the local clock.
time, spellings = pd.factorize(rows["time"])
local = (
    pd.to_datetime(spellings.str[:19], format="%Y-%m-%dT%H:%M:%S").to_numpy("datetime64[m]").astype(np.int64)
)
rows = pd.DataFrame(
    {"user": pd.factorize(rows["user"])[0], "place": pd.factorize(rows["place"])[0], "time": time}
)
rows = rows.astype(np.int32).drop_duplicates()
rows["date"], rows["slot"] = np.divmod((local // 30).astype(np.int32)[rows.pop("time")], SLOTS)

pairs = rows.groupby(["user", "place"], sort=True)
ranks = pairs.size().groupby(level="user").rank(method="first", ascending=False).to_numpy() - 1
column = rows["slot"].to_numpy() * (MAX_RANK + 1) + ranks.clip(max=MAX_RANK).astype(np.int32)[pairs.ngroup()]

by_day = rows.groupby(["user", "date"], sort=True)
day, sizes = by_day.ngroup().to_numpy(), by_day.size().groupby(level="user")
warm = ((sizes.cumcount() >= 4) & (sizes.cumsum() >= 10)).to_numpy()
slot = pd.factorize(day * SLOTS + rows["slot"].to_numpy())[0]
share = (1 / np.bincount(slot)).astype(np.float32)[slot]
days = csr_array(
    (share, (day.astype(np.int32), column.astype(np.int32))), shape=(len(warm), SLOTS * (MAX_RANK + 1))
)

# A hundred random batches. `fit` would go on for ten times as long.
model, rng, pool = (
    MiniBatchKMeans(32, n_init=1, compute_labels=False, random_state=0),
    np.random.default_rng(0),
    np.flatnonzero(warm),
)
with threadpool_limits(1):
    for _ in range(100):
        model.partial_fit(days[rng.choice(pool, 4096)])
print(json.dumps({"days": len(warm), "warm": int(warm.sum())}))
