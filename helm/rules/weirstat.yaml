# Prometheus alerting rules. The chart's PrometheusRule and docker-compose.yml both use this file.
# A job is a `job_name` in a `namespace`, however many replicas it has.
groups:
  - name: weirstat
    rules:
      - alert: WeirstatJobAlert
        # Without the replica's labels, so that a rebalance does not page again. `severity` is the job's own.
        expr: max without (job, instance, pod, container, endpoint) (weirstat_alert_firing) == 1
        annotations:
          summary: Job {{ $labels.job_name }} raised {{ $labels.alert }}.
          runbook: docs/runbook.md#weirstatjobalert

      - alert: WeirstatJobDown
        # A job with no replica left has no series, so it is remembered for a while.
        expr: |
          group by (namespace, job_name) (last_over_time(weirstat_ready[6h]) or last_over_time(weirstat_query_ready[6h]))
            unless max by (namespace, job_name) (weirstat_ready or weirstat_query_ready) == 1
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Job {{ $labels.job_name }} has no ready replica.
          runbook: docs/runbook.md#weirstatjobdown

      - alert: WeirstatReplicaDown
        expr: |
          group by (namespace, pod, instance) (up{job="weirstat"} == 0 or weirstat_ready == 0 or weirstat_query_ready == 0)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Replica {{ or $labels.pod $labels.instance }} does not answer or is not ready.
          runbook: docs/runbook.md#weirstatreplicadown

      - alert: WeirstatLagging
        # Measured against the job's own pace, as a count that is hours for one job is a moment for another.
        expr: |
          (sum by (namespace, job_name) (weirstat_lag_records) > 1000)
            > 60 * sum by (namespace, job_name) (rate(weirstat_records_total[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.job_name }} has over a minute of input waiting.
          runbook: docs/runbook.md#weirstatlagging

      - alert: WeirstatResultsStale
        expr: max by (namespace, job_name) (weirstat_window_overdue_seconds) > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.job_name }} has not closed a window that ended over five minutes ago.
          runbook: docs/runbook.md#weirstatresultsstale

      - alert: WeirstatRejecting
        expr: |
          sum by (namespace, job_name) (rate(weirstat_records_total{outcome="rejected"}[10m]))
            / sum by (namespace, job_name) (rate(weirstat_records_total[10m])) > 0.01
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.job_name }} rejects {{ $value | humanizePercentage }} of its records.
          runbook: docs/runbook.md#weirstatrejecting

      - alert: WeirstatFieldMissing
        # A field may be in only some partitions, so every replica that has read anything must miss it.
        expr: |
          count by (namespace, job_name, field) (weirstat_field_missing)
            >= on (namespace, job_name) group_left
          count by (namespace, job_name) (sum without (outcome) (weirstat_records_total) > 0)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No record of job {{ $labels.job_name }} has had the field {{ $labels.field }}.
          runbook: docs/runbook.md#weirstatfieldmissing

      - alert: WeirstatResultsPartial
        # `increase` misses what a new replica counted before its first scrape.
        expr: |
          group by (namespace, job_name) (
            increase(weirstat_partial_results_total[15m]) > 0
              or (weirstat_partial_results_total > 0 unless weirstat_partial_results_total offset 15m)
          )
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.job_name }} published results that may lack records.
          runbook: docs/runbook.md#weirstatresultspartial

      - alert: WeirstatFilterSaturated
        expr: max by (namespace, job_name) (weirstat_list_false_positive_ratio) > 0.02
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.job_name }} takes {{ $value | humanizePercentage }} of unlisted keys for listed.
          runbook: docs/runbook.md#weirstatfiltersaturated

      - alert: WeirstatJobFileInvalid
        # It waits, as a file may be saved half edited.
        expr: min by (namespace, job_name) (weirstat_job_file_valid) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.job_name }} runs on its old settings, as a change to its job file was refused.
          runbook: docs/runbook.md#weirstatjobfileinvalid

      - alert: WeirstatDropping
        expr: |
          group by (namespace, job_name) (
            increase(weirstat_dropped_total[15m]) > 0
              or (weirstat_dropped_total > 0 unless weirstat_dropped_total offset 15m)
          )
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.job_name }} gave up some of its state to a limit, and its output may be incomplete.
          runbook: docs/runbook.md#weirstatdropping

      - alert: WeirstatShedding
        # Shedding comes and goes as the job catches up, so this looks at the records and not at the present ratio.
        expr: |
          sum by (namespace, job_name) (rate(weirstat_records_total{outcome="shed"}[5m]))
            / sum by (namespace, job_name) (rate(weirstat_records_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.job_name }} leaves out {{ $value | humanizePercentage }} of its records to keep up.
          runbook: docs/runbook.md#weirstatshedding
