# Every worker reports its whole namespace, so the rules take the maximum over workers.
# Unit tests: promtool test rules rules_test.yml
groups:
  - name: mobtree
    rules:
      # The look back keeps an alert from resolving while a worker restarts, and yields to any newer sample.
      - record: mobtree_namespace:alerts_firing:max
        expr: >
          max by (mobtree_namespace, kind, subject) (mobtree_alerts_firing)
          or max by (mobtree_namespace, kind, subject) (last_over_time(mobtree_alerts_firing[1h]))

      - alert: MobtreeLeak
        expr: max without (kind) (mobtree_namespace:alerts_firing:max{kind="leak"}) > 0
        labels: {severity: critical}
        annotations:
          summary: An audit found a leak in the {{ $labels.subject }} of {{ $labels.mobtree_namespace }}.
          runbook: docs/runbook.md#mobtreeleak

      - alert: MobtreeAuditFailed
        expr: max without (kind) (mobtree_namespace:alerts_firing:max{kind="audit_failed"}) > 0
        labels: {severity: warning}
        annotations:
          summary: The last audit of the {{ $labels.subject }} of {{ $labels.mobtree_namespace }} did not finish.
          runbook: docs/runbook.md#mobtreeauditfailed

      - alert: MobtreeMessagesLost
        expr: max without (kind) (mobtree_namespace:alerts_firing:max{kind="gap"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Retention deleted messages of {{ $labels.mobtree_namespace }} before they were read.
          runbook: docs/runbook.md#mobtreemessageslost

      # A date closes 18 hours after its end in UTC, so a day of slack is needed. Raise it with grace-hours.
      - alert: MobtreeAuditOverdue
        expr: time() - max by (mobtree_namespace, subject) (mobtree_audit_due_timestamp_seconds) > 86400
        labels: {severity: warning}
        annotations:
          summary: The audit of the {{ $labels.subject }} of {{ $labels.mobtree_namespace }} is over a day late.
          runbook: docs/runbook.md#mobtreeauditoverdue

      - alert: MobtreeReleaseWithheld
        expr: max by (mobtree_namespace) (mobtree_release_withheld) > 0
        labels: {severity: warning}
        annotations:
          summary: The latest period of {{ $labels.mobtree_namespace }} has no release.
          runbook: docs/runbook.md#mobtreereleasewithheld

      # A message holds one event or thousands, so lag is judged in time. The monitor waits on audits by design.
      - alert: MobtreeLag
        expr: >
          max by (mobtree_namespace, role) (mobtree_lag_messages{role!="monitor"})
          / max by (mobtree_namespace, role) (rate(mobtree_messages_read_total[10m])) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }} of {{ $labels.mobtree_namespace }} is over ten minutes of work behind.
          runbook: docs/runbook.md#mobtreelag

      - record: mobtree_namespace:events_turned_away:increase10m
        expr: >
          max by (mobtree_namespace) (
            sum without (reason) (increase(mobtree_events_rejected_total[10m]))
            + increase(mobtree_events_late_total[10m])
          )

      - alert: MobtreeRejectSurge
        expr: >
          mobtree_namespace:events_turned_away:increase10m > 100
          and mobtree_namespace:events_turned_away:increase10m
          > 0.05 * max by (mobtree_namespace) (increase(mobtree_events_received_total[10m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the events of {{ $labels.mobtree_namespace }} are rejected or late.
          runbook: docs/runbook.md#mobtreerejectsurge

      - alert: MobtreeAlertsUndelivered
        expr: >
          sum by (mobtree_namespace, receiver) (increase(mobtree_worker_alert_posts_total{outcome="failed"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.receiver }} of {{ $labels.mobtree_namespace }} does not take its alerts.
          runbook: docs/runbook.md#mobtreealertsundelivered

      - alert: MobtreeDown
        expr: >
          max by (job, instance) (up{job="mobtree"} == 0 or mobtree_worker_connected == 0)
          or absent(up{job="mobtree"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker is down, or cannot reach Kafka or Redis.
          runbook: docs/runbook.md#mobtreedown
