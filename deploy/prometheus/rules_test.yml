# Each rule is tried on both sides of its threshold. A sample a minute, unless a test says otherwise.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a leak fires once for two workers, outlasts their restart, and resolves when any worker says so
    interval: 1m
    input_series:
      - series: mobtree_alerts_firing{mobtree_namespace="city", kind="leak", subject="counts", instance="a"}
        values: 0 0 1 1 stale
      - series: mobtree_alerts_firing{mobtree_namespace="city", kind="leak", subject="counts", instance="b"}
        values: 0 0 1 1 stale _x15 0 0
      - series: mobtree_alerts_firing{mobtree_namespace="city", kind="audit_failed", subject="release", instance="a"}
        values: 1x25
    alert_rule_test:
      - {eval_time: 1m, alertname: MobtreeLeak, exp_alerts: []}
      - eval_time: 2m
        alertname: MobtreeLeak
        exp_alerts:
          - exp_labels: {severity: critical, mobtree_namespace: city, subject: counts}
            exp_annotations:
              summary: An audit found a leak in the counts of city.
              runbook: docs/runbook.md#mobtreeleak
      - eval_time: 15m
        alertname: MobtreeLeak
        exp_alerts:
          - exp_labels: {severity: critical, mobtree_namespace: city, subject: counts}
            exp_annotations:
              summary: An audit found a leak in the counts of city.
              runbook: docs/runbook.md#mobtreeleak
      - {eval_time: 21m, alertname: MobtreeLeak, exp_alerts: []}

  - name: a failed audit
    interval: 1m
    input_series:
      - series: mobtree_alerts_firing{mobtree_namespace="city", kind="audit_failed", subject="release"}
        values: 0 1 0
      - series: mobtree_alerts_firing{mobtree_namespace="city", kind="leak", subject="counts"}
        values: 1 1 1
    alert_rule_test:
      - {eval_time: 0m, alertname: MobtreeAuditFailed, exp_alerts: []}
      - eval_time: 1m
        alertname: MobtreeAuditFailed
        exp_alerts:
          - exp_labels: {severity: warning, mobtree_namespace: city, subject: release}
            exp_annotations:
              summary: The last audit of the release of city did not finish.
              runbook: docs/runbook.md#mobtreeauditfailed
      - {eval_time: 2m, alertname: MobtreeAuditFailed, exp_alerts: []}

  - name: lost messages
    interval: 1m
    input_series:
      - series: mobtree_alerts_firing{mobtree_namespace="city", kind="gap"}
        values: 0 2
    alert_rule_test:
      - {eval_time: 0m, alertname: MobtreeMessagesLost, exp_alerts: []}
      - eval_time: 1m
        alertname: MobtreeMessagesLost
        exp_alerts:
          - exp_labels: {severity: critical, mobtree_namespace: city}
            exp_annotations:
              summary: Retention deleted messages of city before they were read.
              runbook: docs/runbook.md#mobtreemessageslost

  - name: an audit is overdue a day after it was due
    interval: 4m
    input_series:
      - series: mobtree_audit_due_timestamp_seconds{mobtree_namespace="city", subject="counts"}
        values: 3600x400
      - series: mobtree_audit_due_timestamp_seconds{mobtree_namespace="city", subject="release"}
        values: 604800x400
    alert_rule_test:
      - {eval_time: 24h55m, alertname: MobtreeAuditOverdue, exp_alerts: []}
      - eval_time: 25h5m
        alertname: MobtreeAuditOverdue
        exp_alerts:
          - exp_labels: {severity: warning, mobtree_namespace: city, subject: counts}
            exp_annotations:
              summary: The audit of the counts of city is over a day late.
              runbook: docs/runbook.md#mobtreeauditoverdue

  - name: a withheld release, until the next one
    interval: 1m
    input_series:
      - series: mobtree_release_withheld{mobtree_namespace="city"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: MobtreeReleaseWithheld, exp_alerts: []}
      - eval_time: 1m
        alertname: MobtreeReleaseWithheld
        exp_alerts:
          - exp_labels: {severity: warning, mobtree_namespace: city}
            exp_annotations:
              summary: The latest period of city has no release.
              runbook: docs/runbook.md#mobtreereleasewithheld
      - {eval_time: 2m, alertname: MobtreeReleaseWithheld, exp_alerts: []}

  - name: a small lag that stands still fires; a large one that moves fast, an idle role and the monitor do not
    interval: 1m
    input_series:
      - series: mobtree_lag_messages{mobtree_namespace="city", role="intake"}
        values: 5x30
      - series: mobtree_messages_read_total{mobtree_namespace="city", role="intake"}
        values: 100x30
      - series: mobtree_lag_messages{mobtree_namespace="city", role="encode"}
        values: 90000x30
      - series: mobtree_messages_read_total{mobtree_namespace="city", role="encode"}
        values: 0+100000x30
      - series: mobtree_lag_messages{mobtree_namespace="city", role="tree"}
        values: 0x30
      - series: mobtree_messages_read_total{mobtree_namespace="city", role="tree"}
        values: 7x30
      - series: mobtree_lag_messages{mobtree_namespace="city", role="monitor"}
        values: 3x30
      - series: mobtree_messages_read_total{mobtree_namespace="city", role="monitor"}
        values: 7x30
    alert_rule_test:
      - {eval_time: 9m, alertname: MobtreeLag, exp_alerts: []}
      - eval_time: 20m
        alertname: MobtreeLag
        exp_alerts:
          - exp_labels: {severity: warning, mobtree_namespace: city, role: intake}
            exp_annotations:
              summary: The intake of city is over ten minutes of work behind.
              runbook: docs/runbook.md#mobtreelag

  - name: rejected and late events surge at 6% together, but not at 4%, nor when they are few
    interval: 1m
    input_series:
      - series: mobtree_events_received_total{mobtree_namespace="city"}
        values: 0+1000x30
      - series: mobtree_events_rejected_total{mobtree_namespace="city", reason="bad_time"}
        values: 0+30x30
      - series: mobtree_events_late_total{mobtree_namespace="city"}
        values: 0+30x30
      - series: mobtree_events_received_total{mobtree_namespace="steady"}
        values: 0+1000x30
      - series: mobtree_events_rejected_total{mobtree_namespace="steady", reason="bad_time"}
        values: 0+20x30
      - series: mobtree_events_late_total{mobtree_namespace="steady"}
        values: 0+20x30
      - series: mobtree_events_received_total{mobtree_namespace="quiet"}
        values: 0+10x30
      - series: mobtree_events_rejected_total{mobtree_namespace="quiet", reason="bad_time"}
        values: 0+2x30
      - series: mobtree_events_late_total{mobtree_namespace="quiet"}
        values: 0+2x30
    alert_rule_test:
      - {eval_time: 5m, alertname: MobtreeRejectSurge, exp_alerts: []}
      - eval_time: 20m
        alertname: MobtreeRejectSurge
        exp_alerts:
          - exp_labels: {severity: warning, mobtree_namespace: city}
            exp_annotations:
              summary: Over 5% of the events of city are rejected or late.
              runbook: docs/runbook.md#mobtreerejectsurge

  - name: posts that keep failing fire, and two failures do not
    interval: 1m
    input_series:
      - series: mobtree_worker_alert_posts_total{mobtree_namespace="city", receiver="webhook", outcome="failed"}
        values: 0+1x30
      - series: mobtree_worker_alert_posts_total{mobtree_namespace="city", receiver="alertmanager", outcome="failed"}
        values: 0 2x30
    alert_rule_test:
      - {eval_time: 5m, alertname: MobtreeAlertsUndelivered, exp_alerts: []}
      - eval_time: 15m
        alertname: MobtreeAlertsUndelivered
        exp_alerts:
          - exp_labels: {severity: critical, mobtree_namespace: city, receiver: webhook}
            exp_annotations:
              summary: The webhook of city does not take its alerts.
              runbook: docs/runbook.md#mobtreealertsundelivered

  - name: a worker that is down
    interval: 1m
    input_series:
      - series: up{job="mobtree", instance="a"}
        values: 1 0x9 1
      - series: up{job="mobtree", instance="b"}
        values: 1x11
    alert_rule_test:
      - {eval_time: 5m, alertname: MobtreeDown, exp_alerts: []}
      - eval_time: 7m
        alertname: MobtreeDown
        exp_alerts:
          - exp_labels: {severity: critical, job: mobtree, instance: a}
            exp_annotations:
              summary: A worker is down, or cannot reach Kafka or Redis.
              runbook: docs/runbook.md#mobtreedown
      - {eval_time: 11m, alertname: MobtreeDown, exp_alerts: []}

  - name: a worker that is cut off
    interval: 1m
    input_series:
      - series: up{job="mobtree", instance="a"}
        values: 1x10
      - series: mobtree_worker_connected{mobtree_namespace="city", job="mobtree", instance="a"}
        values: 1 0x9
    alert_rule_test:
      - {eval_time: 5m, alertname: MobtreeDown, exp_alerts: []}
      - eval_time: 7m
        alertname: MobtreeDown
        exp_alerts:
          - exp_labels: {severity: critical, job: mobtree, instance: a}
            exp_annotations:
              summary: A worker is down, or cannot reach Kafka or Redis.
              runbook: docs/runbook.md#mobtreedown

  - name: no worker at all
    interval: 1m
    input_series:
      - series: up{job="other"}
        values: 1x10
    alert_rule_test:
      - eval_time: 7m
        alertname: MobtreeDown
        exp_alerts:
          - exp_labels: {severity: critical, job: mobtree}
            exp_annotations:
              summary: A worker is down, or cannot reach Kafka or Redis.
              runbook: docs/runbook.md#mobtreedown
