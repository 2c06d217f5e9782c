filters: [experiment, side, segments, dimension, arm]
rows:
  - height: 16
    charts:
      - title: What is shown
        kind: heading
        dataset: status
        params:
          query_mode: aggregate
          all_columns: []
          groupby: [data, experiment, side, measured, baseline, refreshed_at]
  - height: 56
    charts:
      - title: Verdicts with 95% intervals, the worst affected first
        kind: table
        width: 8
        dataset: verdicts_in_figures
        ignores: [dimension, arm]
        params:
          all_columns: [segment, series, verdict, p50, range_p50, p95, range_p95]
          column_config:
            p50: &added { d3NumberFormat: "+,.2f", d3SmallNumberFormat: "+,.3f" }
            p95: *added
          order_by_cols: ['["rank", true]']
          when_empty: &none No arm can be compared with a baseline.
      - title: Time added at p95
        kind: bar
        width: 4
        dataset: result_differences
        ignores: [arm]
        where: ["p = 95 AND status = 'ok'"]
        params:
          x_axis: segment
          metrics: [the_value]
          groupby: [series]
          x_axis_sort: max
          x_axis_sort_asc: false
          xAxisLabelRotation: 45
          xAxisLabelInterval: "0"
          legendMargin: 40
          y_axis_title: Added (ms)
tabs:
  Curves:
    - height: 46
      charts:
        - title: Time added by one arm, up to the 90th percentile
          kind: line
          dataset: result_difference_curve
          where: ["p BETWEEN 5 AND 90"]
          params: &curve
            x_axis: p
            xAxisForceCategorical: true
            metrics: [the_value]
            groupby: [segment, series]
            legendType: scroll
            legendOrientation: right
            legendMargin: 230
            x_axis_title: Percentile
            y_axis_title: Added (ms)
        - title: The slowest 20% of one arm
          kind: line
          dataset: result_distribution
          where: ["p >= 80"]
          params:
            <<: *curve
            logAxis: true
            truncateYAxis: true
            x_axis_title: Percentile, in finer steps above 90
            y_axis_title: Time (ms), on a log scale
    - height: 30
      charts:
        - title: Warnings
          kind: table
          dataset: result_notes
          ignores: [dimension, arm]
          where: ["kind != 'answer'"]
          params: { query_mode: aggregate, groupby: [kind, text], when_empty: No warnings. }
  Reasons:
    - height: 72
      charts:
        - title: The reason for each verdict, and crossovers
          kind: table
          dataset: result_verdicts
          ignores: [dimension, arm]
          params:
            all_columns: [segment, series, verdict, reason, crossover]
            order_by_cols: ['["rank", true]']
            when_empty: *none
  Percentiles and clients:
    - height: 56
      charts:
        - title: Percentiles of one arm, with bootstrap intervals
          kind: table
          dataset: result_percentiles
          params:
            all_columns: [p, segment, series, value, low, high, remark]
            order_by_cols: ['["p", true]', '["value", false]']
            column_config:
              value: &ms { d3NumberFormat: ",.3f", d3SmallNumberFormat: ",.3f" }
              low: *ms
              high: *ms
        - title: Least time added for each client that used both arms
          kind: line
          dataset: result_per_client_curve
          where: ["p BETWEEN 5 AND 95"]
          params: { <<: *curve, x_axis_title: Percentile of clients }
