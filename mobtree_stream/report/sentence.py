"""All the audits of a run in one sentence."""

from collections.abc import Sequence

from mobtree_stream.audit.result import Audit, Subject

_COUNTS_CLAUSES = {
    "leak": "the head counts of {} would leak if published",
    "no_leak_found": "no leak was found in the head counts of {}",
    "inconclusive": "the audit could not tell whether the head counts of {} would leak",
    "not_assessed": "the head counts of {} were not assessed",
}


def verdict_sentence(audits: Sequence[Audit]) -> str:
    """What stands for each subject.

    >>> verdict_sentence([])
    'Nothing has been audited, so nothing is known about leaks.'
    """
    clauses = []
    if counts := audits_of(audits, "counts"):
        audit = standing(counts)
        clause = _COUNTS_CLAUSES[audit.verdict].format(f"{audit.start} to {audit.end}")
        if audit.verdict != "leak" and (leaks := sum(earlier.verdict == "leak" for earlier in counts)):
            clause += f", though {leaks} of the {len(counts)} audits found one"
        clauses.append(clause)
    if gate := audits_of(audits, "release"):
        passed = sum(audit.verdict == "no_leak_found" for audit in gate)
        if len(gate) == 1:
            clauses.append("the release passed its audit" if passed else "the release was withheld")
        elif passed == len(gate):
            clauses.append(f"each of the {passed} releases passed its audit")
        else:
            clauses.append(f"the gate withheld {len(gate) - passed} of {len(gate)} releases")
    sentence = "; ".join(clauses) or "nothing has been audited, so nothing is known about leaks"
    return f"{sentence[0].upper()}{sentence[1:]}."


def audits_of(audits: Sequence[Audit], subject: Subject) -> list[Audit]:
    """The audits of one subject, oldest first."""
    return sorted((audit for audit in audits if audit.subject == subject), key=lambda a: (a.end, a.start))


def standing(audits: Sequence[Audit]) -> Audit:
    """Of audits in order, the newest, or a leak that no later `no_leak_found` has resolved."""
    decided = [audit for audit in audits if audit.verdict in ("leak", "no_leak_found")]
    return decided[-1] if decided and decided[-1].verdict == "leak" else audits[-1]
