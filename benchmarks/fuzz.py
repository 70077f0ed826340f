"""Feeds intake damaged and odd messages. Anything but visits and rejects is a failure, and the exit code is 1.

python -m benchmarks.fuzz [--minutes 10] [--first 0]
"""

import argparse
import sys
import time
import traceback
from itertools import count
from random import Random

from mobtree_stream.account import Account
from tests.hardening.fuzzing import Fuzzer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--first", type=int, default=0, help="the first seed; each batch has its own")
    options = parser.parse_args()
    fuzzer, deadline = Fuzzer(), time.monotonic() + 60 * options.minutes
    total, sent, failures = Account(), 0, set()
    for seed in count(options.first):
        if time.monotonic() > deadline:
            break
        values = fuzzer.batch(Random(seed))
        sent += len(values)
        try:
            total = Account.total([total, fuzzer.check(values)])
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in an extension is no Exception
            if (place := traceback.format_tb(error.__traceback__)[-1] + type(error).__name__) not in failures:
                print(f"seed {seed}: {traceback.format_exc()}", flush=True)
            failures.add(place)
    summary = total.summary()
    print(
        f"{sent:,} messages in {time.process_time():.0f} s of CPU: {summary['events']}\n{summary['rejects']}"
    )
    print(f"{len(failures)} kinds of failure")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
