import msgspec

from mobtree_stream.audit.alerts import Alert, update_alerts
from mobtree_stream.audit.result import Advice, Gap, Rules, not_assessed
from mobtree_stream.dates import DateRange


def audit(day, verdict, subject="counts"):
    result = not_assessed(subject, DateRange(day, day + 6), "A reason.", failed=verdict == "failed")
    return result if verdict == "failed" else msgspec.structs.replace(result, verdict=verdict)


def changes(*verdicts):
    firing, sent = {}, []
    for day, verdict in enumerate(verdicts):
        sent += [(day, alert.kind, alert.state) for alert in update_alerts(firing, audit(day, verdict))]
        firing = msgspec.json.decode(msgspec.json.encode(firing), type=dict[str, Alert])  # a restart
    return sent


def test_a_leak_fires_once_and_only_a_pass_resolves_it():
    assert changes(
        "no_leak_found", "leak", "leak", "inconclusive", "not_assessed", "no_leak_found", "leak"
    ) == [
        (1, "leak", "firing"),
        (5, "leak", "resolved"),
        (6, "leak", "firing"),
    ]


def test_a_failure_has_its_own_alert_and_leaves_a_leak_firing():
    assert changes("leak", "failed", "failed", "not_assessed") == [
        (0, "leak", "firing"),
        (1, "audit_failed", "firing"),
        (3, "audit_failed", "resolved"),
    ]


def test_neither_another_subject_nor_earlier_dates_resolve_a_leak():
    firing = {}
    [fired] = update_alerts(firing, audit(10, "leak"))
    assert not update_alerts(firing, audit(11, "no_leak_found", "release"))
    assert not update_alerts(firing, audit(3, "no_leak_found"))
    [resolved] = update_alerts(firing, audit(11, "no_leak_found"))
    assert resolved.id == fired.id == update_alerts({}, audit(10, "leak"))[0].id
    assert not firing


def test_an_alert_carries_the_figures_and_the_advice():
    leak, gap = audit(4, "leak"), Gap(0.3, 0.2, 0.4)
    leak.recovery_gap, leak.advice = gap, [Advice(Rules(5, 60, 10, 0, "none"), 0.3, gap, gap)]
    [alert] = update_alerts({}, leak)
    assert (alert.recovery_gap, alert.advice) == (gap, leak.advice)
    assert alert.message == (
        "A leak was found in the head counts of 1970-01-05 to 1970-01-11: a reason; no leak was found with "
        "--resolution 5 --slot-minutes 60 --min-count 10 --noise 0 --fill none."
    )
