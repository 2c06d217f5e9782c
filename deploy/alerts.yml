# Prometheus's alerting rules for a pqmeter fleet. docs/runbook.md has an entry for each.
# Scrape `pqmeter serve` and every `pqmeter ingest`, in jobs whose names begin with "pqmeter".
groups:
  - name: pqmeter
    rules:
      # A verdict is over_budget only where the whole confidence interval is. Too few connections
      # leave it undecided, so a short window does not make this flap.
      - alert: PqmeterArmOverBudget
        expr: max by (experiment, side, arm) (pqmeter_verdict{decision="over_budget"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.arm }} is over its budget in {{ $labels.experiment }}"
          runbook: docs/runbook.md#pqmeterarmoverbudget

      # In a small window, one or two fallbacks would be a large share.
      - alert: PqmeterArmFallsBack
        expr: |
          max by (experiment, side, arm) (
            pqmeter_fallback_ratio > ignoring (experiment, side, arm) group_left ()
              pqmeter_fallback_budget_ratio
            and pqmeter_fallback_ratio * pqmeter_window_connections >= 5
          )
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.arm }} falls back to another group in {{ $labels.experiment }}"
          runbook: docs/runbook.md#pqmeterarmfallsback

      # Failures that hit every arm are set aside, so no verdict shows them.
      - alert: PqmeterEveryArmFails
        expr: |
          max by (experiment, side) (pqmeter_outage_connections) > 20
          unless sum by (experiment, side) (max by (experiment, side, arm) (pqmeter_window_connections))
            > max by (experiment, side) (pqmeter_outage_connections)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Most connections of {{ $labels.experiment }} fail in every arm"
          runbook: docs/runbook.md#pqmetereveryarmfails

      # Silence is counted up to the time of the results, so late results make no vantage quiet.
      # After a day, a vantage is taken to be retired.
      - alert: PqmeterVantageQuiet
        expr: |
          min by (vantage) (
            pqmeter_results_timestamp_seconds - ignoring (vantage) group_right ()
              pqmeter_vantage_last_seen_timestamp_seconds
          ) > 300 < 86400
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.vantage }} has sent nothing for over 5 minutes"
          runbook: docs/runbook.md#pqmetervantagequiet

      # Lag rises and falls with each batch, so this looks at its lowest points.
      - alert: PqmeterLagGrowing
        expr: |
          max by (job) (
            min_over_time(pqmeter_consumer_lag_records[5m])
              > min_over_time(pqmeter_consumer_lag_records[5m] offset 5m) + 100
            and min_over_time(pqmeter_consumer_lag_records[5m])
              > max_over_time(pqmeter_consumer_lag_records[5m] offset 5m) * 0.99
          )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Records reach Kafka faster than they are stored
          runbook: docs/runbook.md#pqmeterlaggrowing

      # Only NaN differs from itself.
      - alert: PqmeterKafkaUnreachable
        expr: pqmeter_consumer_lag_records != pqmeter_consumer_lag_records
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka"
          runbook: docs/runbook.md#pqmeterkafkaunreachable

      - alert: PqmeterDeadLetters
        expr: sum(increase(pqmeter_records_refused_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Lines were refused, and wait in the dead letters
          runbook: docs/runbook.md#pqmeterdeadletters

      # The time of publishing is 0 on a server that does not publish.
      - alert: PqmeterResultsStale
        expr: |
          max by (job, instance) (
            time() - pqmeter_results_timestamp_seconds > 900
            or time() - (pqmeter_published_timestamp_seconds > 0) > 3600
            or increase(pqmeter_refreshes_total{result="failed"}[10m]) > 2
            or pqmeter_results_left_out{kind="reports"} > 0
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not keep its results up to date"
          runbook: docs/runbook.md#pqmeterresultsstale

      - alert: PqmeterDown
        expr: up{job=~"pqmeter.*"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus"
          runbook: docs/runbook.md#pqmeterdown
