# A page is rows of charts, and then tabs with more rows. Only the open tab is loaded.
# Widths are in twelfths, and heights in units of 8 pixels.
filters: [experiment, side, segment]
label_colors: { crossover: "#000000", noise for B: "#999999", noise for C: "#BBBBBB" }
rows:
  - height: 16
    charts:
      - { title: What is shown, kind: heading, dataset: status, params: {} }
  - height: 46
    charts:
      - title: Verdict, with 95% intervals
        kind: table
        dataset: verdicts_explained
        params:
          all_columns: [series, verdict, why]
          order_by_cols: ['["rank", true]']
          column_config: { series: { columnWidth: 135 }, verdict: { columnWidth: 85 } }
          when_empty: There is no verdict, since no arm can be compared with a baseline.
      # The tail has a chart of its own, since its large differences would flatten all the rest.
      - title: Time added up to the 90th percentile, with its 95% band
        kind: line
        dataset: difference_bands
        where: ["p BETWEEN 5 AND 90"]
        params: &added
          x_axis: p
          xAxisForceCategorical: true
          metrics: [the_ms]
          groupby: [name]
          markerEnabled: true
          markerSize: 4
          legendMargin: 40
          x_axis_title: Percentile
          y_axis_title: Added (ms)
  - height: 44
    charts:
      - title: Answer and warnings
        kind: table
        width: 6
        dataset: findings
        params:
          all_columns: [kind, text]
          order_by_cols: ['["place", true]']
          when_empty: No warnings. The answer is under the segment "all connections".
      - title: Hotspots, and everyone else
        kind: table
        width: 6
        dataset: who_pays
        params:
          all_columns: [series, place, share, verdict, value]
          order_by_cols: ['["series", true]', '["position", true]']
          column_config:
            share: { d3NumberFormat: ".2~p", d3SmallNumberFormat: ".2~p" }
            value: { d3NumberFormat: "+,.2f", d3SmallNumberFormat: "+,.3f" }
          when_empty: No hotspot was found.
tabs:
  Time added:
    - height: 56
      charts:
        - title: Differences from the baseline
          kind: table
          width: 7
          dataset: differences_explained
          params:
            all_columns: [p, series, value, low, high, percent, unmatched_ms, remark]
            order_by_cols: ['["p", true]', '["series", true]']
            when_empty: No arm can be compared with a baseline.
            column_config: &ms
              value: { d3NumberFormat: ",.3f", d3SmallNumberFormat: ",.3f" }
              low: { d3NumberFormat: ",.3f", d3SmallNumberFormat: ",.3f" }
              high: { d3NumberFormat: ",.3f", d3SmallNumberFormat: ",.3f" }
              percent: { d3NumberFormat: "+,.1f", d3SmallNumberFormat: "+,.1f" }
        - title: Time added in the slowest 10%, with its 95% band
          kind: line
          width: 5
          dataset: difference_bands
          where: ["p BETWEEN 90 AND 99"]
          params: *added
  Each arm:
    - height: 48
      charts:
        - title: Histograms
          kind: line
          dataset: result_histogram
          params:
            x_axis: high
            xAxisForceCategorical: true
            metrics: [the_share]
            groupby: [series]
            x_axis_number_format: ",.3~r"
            y_axis_format: ".1~%"
            x_axis_title: Time (ms), on a log scale
            y_axis_title: Share of connections
        - title: The slowest 20%
          kind: line
          dataset: result_distribution
          where: ["p >= 80"]
          params:
            x_axis: p
            xAxisForceCategorical: true
            metrics: [the_value]
            groupby: [series]
            logAxis: true
            truncateYAxis: true
            x_axis_title: Percentile, in finer steps above 90
            y_axis_title: Time (ms), on a log scale
    - height: 72
      charts:
        - title: Percentiles, with bootstrap intervals
          kind: table
          dataset: result_percentiles
          params:
            all_columns: [p, series, value, low, high, remark]
            order_by_cols: ['["p", true]', '["series", true]']
            column_config: *ms
  Each client:
    - height: 48
      charts:
        - title: Least time added for each client that used both arms, beside noise alone
          kind: line
          dataset: per_client_lines
          where: ["p BETWEEN 5 AND 95"]
          params:
            x_axis: p
            xAxisForceCategorical: true
            metrics: [the_value]
            groupby: [name]
            x_axis_title: Percentile of clients
            y_axis_title: Added (ms)
