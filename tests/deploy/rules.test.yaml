# Each rule has a case in which it fires and one in which it is silent. Samples are a minute apart.
rule_files: [../../helm/rules/weirstat.yaml]

tests:
  - name: a job's alert keeps its group and severity, and is one alert while it moves between replicas
    interval: 1m
    input_series:
      - { series: 'weirstat_alert_firing{job_name="j", instance="a", alert="overheat", severity="critical", furnace="north"}', values: 1x2 }
      - { series: 'weirstat_alert_firing{job_name="j", instance="b", alert="overheat", severity="critical", furnace="north"}', values: 1x2 }
    alert_rule_test:
      - alertname: WeirstatJobAlert
        eval_time: 1m
        exp_alerts:
          - exp_labels: { job_name: j, alert: overheat, severity: critical, furnace: north }
            exp_annotations:
              summary: Job j raised overheat.
              runbook: docs/runbook.md#weirstatjobalert

  - name: a job's alert ends with its hold
    interval: 1m
    input_series:
      - { series: 'weirstat_alert_firing{job_name="j", instance="a", alert="overheat", severity="critical", furnace="north"}', values: 1 1 stale }
    alert_rule_test:
      - alertname: WeirstatJobAlert
        eval_time: 3m
        exp_alerts: []

  - name: a job whose last replica has gone is down
    interval: 1m
    input_series:
      - { series: 'weirstat_ready{job_name="j", instance="a"}', values: 1 1 stale }
    alert_rule_test:
      - alertname: WeirstatJobDown
        eval_time: 2h
        exp_alerts:
          - exp_labels: { job_name: j, severity: critical }
            exp_annotations:
              summary: Job j has no ready replica.
              runbook: docs/runbook.md#weirstatjobdown

  - name: a job that is not ready is down, whatever its namesake in another namespace does
    interval: 1m
    input_series:
      - { series: 'weirstat_ready{job_name="j", instance="a", namespace="test"}', values: 0x10 }
      - { series: 'weirstat_ready{job_name="j", instance="b", namespace="live"}', values: 1x10 }
    alert_rule_test:
      - alertname: WeirstatJobDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job_name: j, namespace: test, severity: critical }
            exp_annotations:
              summary: Job j has no ready replica.
              runbook: docs/runbook.md#weirstatjobdown

  - name: a query job is down when it is not ready, and not before
    interval: 1m
    input_series:
      - { series: 'weirstat_query_ready{job_name="j", instance="a"}', values: 1x10 0x10 }
    alert_rule_test:
      - alertname: WeirstatJobDown
        eval_time: 10m
        exp_alerts: []
      - alertname: WeirstatJobDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job_name: j, severity: critical }
            exp_annotations:
              summary: Job j has no ready replica.
              runbook: docs/runbook.md#weirstatjobdown

  - name: one ready replica is enough
    interval: 1m
    input_series:
      - { series: 'weirstat_ready{job_name="j", instance="a"}', values: 0x10 }
      - { series: 'weirstat_ready{job_name="j", instance="b"}', values: 1x10 }
    alert_rule_test:
      - alertname: WeirstatJobDown
        eval_time: 10m
        exp_alerts: []

  - name: a short restart is not an outage
    interval: 1m
    input_series:
      - { series: 'weirstat_ready{job_name="j", instance="a"}', values: 1 stale }
      - { series: 'weirstat_ready{job_name="j", instance="b"}', values: _ _ 0 1x5 }
    alert_rule_test:
      - alertname: WeirstatJobDown
        eval_time: 2m
        exp_alerts: []

  - name: a replica that never answers
    interval: 1m
    input_series:
      - { series: 'up{job="weirstat", instance="a", pod="p"}', values: 0x20 }
    alert_rule_test:
      - alertname: WeirstatReplicaDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: a, pod: p, severity: warning }
            exp_annotations:
              summary: Replica p does not answer or is not ready.
              runbook: docs/runbook.md#weirstatreplicadown

  - name: a replica that answers and is not ready
    interval: 1m
    input_series:
      - { series: 'up{job="weirstat", instance="a"}', values: 1x20 }
      - { series: 'weirstat_ready{job_name="j", instance="a"}', values: 0x20 }
    alert_rule_test:
      - alertname: WeirstatReplicaDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: Replica a does not answer or is not ready.
              runbook: docs/runbook.md#weirstatreplicadown

  - name: other programs' targets are not ours
    interval: 1m
    input_series:
      - { series: 'up{job="weirstat", instance="a"}', values: 1x20 }
      - { series: 'weirstat_ready{job_name="j", instance="a"}', values: 1x20 }
      - { series: 'up{job="node", instance="b"}', values: 0x20 }
    alert_rule_test:
      - alertname: WeirstatReplicaDown
        eval_time: 15m
        exp_alerts: []

  - name: the replicas' lag adds up to over a minute of work
    interval: 1m
    input_series:
      - { series: 'weirstat_lag_records{job_name="j", instance="a"}', values: 900x20 }
      - { series: 'weirstat_lag_records{job_name="j", instance="b"}', values: 900x20 }
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="used"}', values: 0+1000x20 }
    alert_rule_test:
      - alertname: WeirstatLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j has over a minute of input waiting.
              runbook: docs/runbook.md#weirstatlagging

  - name: a large lag is a moment's work for a fast job
    interval: 1m
    input_series:
      - { series: 'weirstat_lag_records{job_name="j", instance="a"}', values: 500000x20 }
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="used"}', values: 0+6000000x20 }
    alert_rule_test:
      - alertname: WeirstatLagging
        eval_time: 20m
        exp_alerts: []

  - name: a few offsets on a quiet topic are no lag
    interval: 1m
    input_series:
      - { series: 'weirstat_lag_records{job_name="j", instance="a"}', values: 3x20 }
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="used"}', values: 9x20 }
    alert_rule_test:
      - alertname: WeirstatLagging
        eval_time: 20m
        exp_alerts: []

  - name: one replica's window stays open
    interval: 1m
    input_series:
      - { series: 'weirstat_window_overdue_seconds{job_name="j", instance="a"}', values: 0+60x20 }
      - { series: 'weirstat_window_overdue_seconds{job_name="j", instance="b"}', values: 0x20 }
    alert_rule_test:
      - alertname: WeirstatResultsStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j has not closed a window that ended over five minutes ago.
              runbook: docs/runbook.md#weirstatresultsstale

  - name: a short backfill is not stale
    interval: 1m
    input_series:
      - { series: 'weirstat_window_overdue_seconds{job_name="j", instance="a"}', values: 86400x5 2x15 }
    alert_rule_test:
      - alertname: WeirstatResultsStale
        eval_time: 8m
        exp_alerts: []

  - name: a twentieth of the records are rejected
    interval: 1m
    input_series:
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="used"}', values: 0+95x20 }
      - { series: 'weirstat_records_total{job_name="j", instance="b", outcome="rejected"}', values: 0+5x20 }
    alert_rule_test:
      - alertname: WeirstatRejecting
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j rejects 5% of its records.
              runbook: docs/runbook.md#weirstatrejecting

  - name: one in a thousand is rejected
    interval: 1m
    input_series:
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="used"}', values: 0+999x20 }
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="rejected"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: WeirstatRejecting
        eval_time: 20m
        exp_alerts: []

  - name: the only replica that has read anything misses a field
    interval: 1m
    input_series:
      - { series: 'weirstat_field_missing{job_name="j", instance="a", field="usr"}', values: 1x20 }
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="used"}', values: 1+9x20 }
      - { series: 'weirstat_records_total{job_name="j", instance="b", outcome="used"}', values: 0x20 }
    alert_rule_test:
      - alertname: WeirstatFieldMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job_name: j, field: usr, severity: warning }
            exp_annotations:
              summary: No record of job j has had the field usr.
              runbook: docs/runbook.md#weirstatfieldmissing

  - name: another replica has seen the field
    interval: 1m
    input_series:
      - { series: 'weirstat_field_missing{job_name="j", instance="a", field="usr"}', values: 1x20 }
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="used"}', values: 1+9x20 }
      - { series: 'weirstat_records_total{job_name="j", instance="b", outcome="used"}', values: 1+9x20 }
    alert_rule_test:
      - alertname: WeirstatFieldMissing
        eval_time: 15m
        exp_alerts: []

  - name: a result is partial
    interval: 1m
    input_series:
      - { series: 'weirstat_partial_results_total{job_name="j", instance="a"}', values: 0x20 1x5 }
    alert_rule_test:
      - alertname: WeirstatResultsPartial
        eval_time: 25m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j published results that may lack records.
              runbook: docs/runbook.md#weirstatresultspartial

  - name: results were partial before the first scrape
    interval: 1m
    input_series:
      - { series: 'weirstat_partial_results_total{job_name="j", instance="a"}', values: 4x5 }
    alert_rule_test:
      - alertname: WeirstatResultsPartial
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j published results that may lack records.
              runbook: docs/runbook.md#weirstatresultspartial

  - name: results have been whole for a while
    interval: 1m
    input_series:
      - { series: 'weirstat_partial_results_total{job_name="j", instance="a"}', values: 0 4x30 }
    alert_rule_test:
      - alertname: WeirstatResultsPartial
        eval_time: 30m
        exp_alerts: []

  - name: a filter lets a tenth of unlisted keys through
    interval: 1m
    input_series:
      - { series: 'weirstat_list_false_positive_ratio{job_name="j", instance="a"}', values: 0.1x20 }
    alert_rule_test:
      - alertname: WeirstatFilterSaturated
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j takes 10% of unlisted keys for listed.
              runbook: docs/runbook.md#weirstatfiltersaturated

  - name: a filter holds an error of 1% on each of three replicas
    interval: 1m
    input_series:
      - { series: 'weirstat_list_false_positive_ratio{job_name="j", instance="a"}', values: 0.01x20 }
      - { series: 'weirstat_list_false_positive_ratio{job_name="j", instance="b"}', values: 0.01x20 }
      - { series: 'weirstat_list_false_positive_ratio{job_name="j", instance="c"}', values: 0.01x20 }
    alert_rule_test:
      - alertname: WeirstatFilterSaturated
        eval_time: 15m
        exp_alerts: []

  - name: one replica of two has refused its job file
    interval: 1m
    input_series:
      - { series: 'weirstat_job_file_valid{job_name="j", instance="a"}', values: 1 0x19 }
      - { series: 'weirstat_job_file_valid{job_name="j", instance="b"}', values: 1x20 }
    alert_rule_test:
      - alertname: WeirstatJobFileInvalid
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j runs on its old settings, as a change to its job file was refused.
              runbook: docs/runbook.md#weirstatjobfileinvalid

  - name: a job file was saved half edited, and then put right
    interval: 1m
    input_series:
      - { series: 'weirstat_job_file_valid{job_name="j", instance="a"}', values: 1 0 0 0 1x10 }
    alert_rule_test:
      - alertname: WeirstatJobFileInvalid
        eval_time: 3m
        exp_alerts: []

  - name: a job dropped state before the first scrape
    interval: 1m
    input_series:
      - { series: 'weirstat_dropped_total{job_name="j", instance="a"}', values: 4x5 }
    alert_rule_test:
      - alertname: WeirstatDropping
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j gave up some of its state to a limit, and its output may be incomplete.
              runbook: docs/runbook.md#weirstatdropping

  - name: a job drops state again
    interval: 1m
    input_series:
      - { series: 'weirstat_dropped_total{job_name="j", instance="a"}', values: 4x25 5x5 }
    alert_rule_test:
      - alertname: WeirstatDropping
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j gave up some of its state to a limit, and its output may be incomplete.
              runbook: docs/runbook.md#weirstatdropping

  - name: nothing has been dropped for a while
    interval: 1m
    input_series:
      - { series: 'weirstat_dropped_total{job_name="j", instance="a"}', values: 0 4x30 }
    alert_rule_test:
      - alertname: WeirstatDropping
        eval_time: 30m
        exp_alerts: []

  - name: a job goes on shedding
    interval: 1m
    input_series:
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="used"}', values: 0+100x30 }
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="shed"}', values: 0+300x30 }
    alert_rule_test:
      - alertname: WeirstatShedding
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job_name: j, severity: warning }
            exp_annotations:
              summary: Job j leaves out 75% of its records to keep up.
              runbook: docs/runbook.md#weirstatshedding

  - name: a job shed a short burst
    interval: 1m
    input_series:
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="used"}', values: 0+100x30 }
      - { series: 'weirstat_records_total{job_name="j", instance="a", outcome="shed"}', values: 0+300x5 1500x25 }
    alert_rule_test:
      - alertname: WeirstatShedding
        eval_time: 20m
        exp_alerts: []
