# For `promtool test rules`. Each case lists all the alerts that fire at its time.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy fleet on a short window raises none
    interval: 1m
    input_series:
      - { series: 'pqmeter_verdict{arm="h",decision="undecided"}', values: 1+0x30 }
      - { series: 'pqmeter_verdict{arm="h",decision="over_budget"}', values: 0+0x30 }
      - { series: 'pqmeter_fallback_ratio{arm="h"}', values: 0.1+0x30 }
      - { series: 'pqmeter_window_connections{arm="h"}', values: 10+0x30 }
      - { series: pqmeter_outage_connections, values: 0+0x30 }
      - { series: pqmeter_fallback_budget_ratio, values: 0.01+0x30 }
      - { series: pqmeter_results_timestamp_seconds, values: 0 60+60x30 }
      - { series: pqmeter_published_timestamp_seconds, values: 0+0x30 }
      - { series: 'pqmeter_vantage_last_seen_timestamp_seconds{vantage="v"}', values: -20+60x30 }
      - { series: 'pqmeter_vantage_last_seen_timestamp_seconds{vantage="retired"}', values: -90000+0x30 }
      - { series: pqmeter_consumer_lag_records, values: 0 900 5 4000 20 0 7000 300 9 5000 0 8000 40 9000 700 9500 3 9900 800 0 50 }
      - { series: pqmeter_records_refused_total, values: 7+0x30 }
      - { series: 'up{job="pqmeter"}', values: 1+0x30 }
    promql_expr_test:
      - { expr: "count_over_time(ALERTS{alertstate='firing'}[20m])", eval_time: 20m, exp_samples: [] }

  - name: each fault raises its own alert
    interval: 1m
    input_series:
      - { series: 'pqmeter_verdict{experiment="e",side="client",arm="slow",decision="over_budget"}', values: 1+0x30 }
      - { series: 'pqmeter_fallback_ratio{experiment="e",side="client",arm="h"}', values: 0.1+0x30 }
      - { series: 'pqmeter_window_connections{experiment="e",side="client",arm="h"}', values: 100+0x30 }
      - { series: 'pqmeter_outage_connections{experiment="e",side="client"}', values: 30+0x30 }
      - { series: 'pqmeter_outage_connections{experiment="down",side="client"}', values: 30+0x30 }
      - { series: pqmeter_fallback_budget_ratio, values: 0.01+0x30 }
      - { series: pqmeter_results_timestamp_seconds, values: 0+60x30 }
      - { series: 'pqmeter_results_timestamp_seconds{instance="stuck"}', values: 60+0x30 }
      - { series: 'pqmeter_vantage_last_seen_timestamp_seconds{vantage="v"}', values: 60+0x30 }
      - { series: 'pqmeter_consumer_lag_records{job="behind"}', values: 0+500x30 }
      - { series: 'pqmeter_consumer_lag_records{job="catching-up"}', values: 90000-500x30 }
      - { series: 'pqmeter_consumer_lag_records{job="away"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN }
      - { series: pqmeter_records_refused_total, values: 0+0x19 3+0x10 }
      - { series: 'up{job="pqmeter-ingest"}', values: 0+0x30 }
    promql_expr_test:
      - expr: "sum without (alertstate, severity, side) (ALERTS{alertstate='firing'})"
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="PqmeterArmOverBudget",experiment="e",arm="slow"}', value: 1 }
          - { labels: '{alertname="PqmeterArmFallsBack",experiment="e",arm="h"}', value: 1 }
          - { labels: '{alertname="PqmeterEveryArmFails",experiment="down"}', value: 1 }
          - { labels: '{alertname="PqmeterVantageQuiet",vantage="v"}', value: 1 }
          - { labels: '{alertname="PqmeterLagGrowing",job="behind"}', value: 1 }
          - { labels: '{alertname="PqmeterKafkaUnreachable",job="away"}', value: 1 }
          - { labels: '{alertname="PqmeterDeadLetters"}', value: 1 }
          - { labels: '{alertname="PqmeterResultsStale",instance="stuck"}', value: 1 }
          - { labels: '{alertname="PqmeterDown",job="pqmeter-ingest"}', value: 1 }
