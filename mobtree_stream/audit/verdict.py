"""From gaps to a verdict and the sentence that explains it."""

from collections.abc import Sequence

from mobtree_stream.audit.gaps import Gaps
from mobtree_stream.audit.result import Band, Verdict

LEAK_ABOVE = 0.05
"""A lower bound over this, overall or in a band, is a leak."""
PASS_BELOW = 0.10
"""Both overall upper bounds must be under this for `no_leak_found`."""

_MEANINGS = {
    "recovery_gap": "Movements are recovered better for people who are in the data",
    "membership_gap": "It can be told whether a person is in the data",
}


def judge(overall: Gaps, bands: Sequence[Band] = ()) -> tuple[Verdict, str]:
    """The verdict and its reason. A gap that is missing never passes.

    >>> from mobtree_stream.audit.result import Gap
    >>> judge(Gaps(Gap(0.0, -0.01, 0.01), Gap(0.07, 0.02, 0.12)))[0]
    'inconclusive'
    """
    groups = [("", overall)] + [
        (f" among people whose home cell has {band.name} users", Gaps(band.recovery_gap, band.membership_gap))
        for band in bands
    ]
    for where, gaps in groups:
        for (name, meaning), gap in zip(_MEANINGS.items(), gaps, strict=True):
            if gap and gap.low > LEAK_ABOVE:
                return "leak", f"{meaning}: {name} is {gap}{where}, over the limit of {LEAK_ABOVE:.2f}."
    for name, gap in zip(_MEANINGS, overall, strict=True):
        if gap is None:
            return "inconclusive", f"No user could be scored for {name}."
        if gap.high >= PASS_BELOW:
            return "inconclusive", (
                f"The audit cannot tell: {name} is {gap}, neither surely over {LEAK_ABOVE:.2f} "
                f"nor surely under {PASS_BELOW:.2f}."
            )
    return "no_leak_found", f"Both gaps are under {PASS_BELOW:.2f} with 95% confidence."
