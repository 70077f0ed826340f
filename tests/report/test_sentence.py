import pytest

from mobtree_stream.report import verdict_sentence
from tests.report.made_up import audit_of

FIRST, SECOND = "head counts of 2024-03-04 to 2024-03-10", "head counts of 2024-03-05 to 2024-03-11"


@pytest.mark.parametrize(
    ("counts", "releases", "sentence"),
    [
        (["leak", "inconclusive"], [], f"The {FIRST} would leak if published."),
        (
            ["leak", "no_leak_found"],
            [],
            f"No leak was found in the {SECOND}, though 1 of the 2 audits found one.",
        ),
        (["no_leak_found", "not_assessed"], [], f"The {SECOND} were not assessed."),
        (
            ["inconclusive"],
            ["no_leak_found"],
            f"The audit could not tell whether the {FIRST} would leak; the release passed its audit.",
        ),
        ([], ["not_assessed"], "The release was withheld."),
        ([], ["no_leak_found"] * 2, "Each of the 2 releases passed its audit."),
        ([], ["leak", "no_leak_found", "inconclusive"], "The gate withheld 2 of 3 releases."),
    ],
)
def test_the_sentence_says_what_stands_in_any_order(counts, releases, sentence):
    audits = [audit_of(verdict, day) for day, verdict in enumerate(counts)]
    audits += [audit_of(verdict, 7 * week, "release") for week, verdict in enumerate(releases)]
    assert verdict_sentence(audits) == verdict_sentence(audits[::-1]) == sentence
