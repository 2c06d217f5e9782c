filters: [experiment, side, segment]
refresh_s: 30
rows:
  - height: 16
    charts:
      - title: What is shown
        kind: heading
        dataset: overview_by_segment
        params:
          all_columns: [data, experiment, side, segment, total, budget, problems, refreshed_at]
          column_config: &counts
            records: { d3NumberFormat: ",d" }
            total: { d3NumberFormat: ",d" }
            letters: { d3NumberFormat: ",d" }
  - height: 44
    charts:
      - title: Records a minute, in the latest 1,440 minutes that have any
        kind: bar
        dataset: result_traffic
        params:
          x_axis: minute
          metrics: [the_records]
          show_legend: false
          y_axis_format: ",d"
          x_axis_time_format: "%b %d %H:%M"
          x_axis_title: Time of connecting (UTC)
          y_axis_title: Records
      - title: Adoption of each group
        kind: bar
        dataset: result_adoption
        params:
          x_axis: period
          metrics: [the_share]
          groupby: [negotiated_group]
          stack: Stack
          y_axis_bounds: [0, 1]
          truncateYAxis: true
          y_axis_format: ".1~%"
          x_axis_time_format: "%b %d %H:%M"
          x_axis_title: Time of connecting (UTC)
          y_axis_title: Share of handshakes
  - height: 34
    charts:
      - title: Vantages, the longest silent first
        kind: table
        dataset: result_vantages
        params:
          all_columns: [place, last_seen, records]
          order_by_cols: ['["last_seen", true]', '["vantage", true]']
          column_config: *counts
      - title: Code paths
        kind: table
        dataset: result_code_paths
        params:
          all_columns: [offered_group, kem_path, arch, records]
          order_by_cols: ['["offered_group", true]', '["records", false]']
          when_empty: These records name no code path.
          column_config: *counts
  - height: 30
    charts:
      - title: Dead letters, in the whole store
        kind: number
        width: 3
        dataset: result_dead_letters
        ignores: [experiment, side, segment]
        params:
          metric: { expressionType: SQL, sqlExpression: sum(letters), label: letters waiting }
          subtitle: waiting for a replay
      - title: Why they were refused
        kind: table
        width: 9
        dataset: result_dead_letters
        ignores: [experiment, side, segment]
        params:
          all_columns: [last_seen, letters, source, reason]
          order_by_cols: ['["last_seen", false]']
          row_limit: 1000
          when_empty: No record waits for a replay.
          column_config: *counts
