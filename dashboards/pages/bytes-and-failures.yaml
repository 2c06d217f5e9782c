filters: [experiment, side, segment]
rows:
  - height: 16
    charts:
      - { title: What is shown, kind: heading, dataset: status, params: {} }
  - height: 37
    charts:
      - title: Bytes in a full handshake
        kind: table
        dataset: bytes_added
        where: ["startsWith(message, 'handshake_')"]
        params: &bytes
          all_columns: [series, part, bytes, added]
          order_by_cols: ['["series", true]', '["message", false]']
          column_config: { bytes: { d3NumberFormat: ",.0f" } }
          when_empty: These records have no byte counts.
      - title: Failures added to the baseline's
        kind: table
        dataset: failures_added
        params:
          all_columns: [series, verdict, points, low, high]
          order_by_cols: ['["series", true]']
          when_empty: No arm can be compared with a baseline.
          column_config:
            points: &points { d3NumberFormat: "+,.3f", d3SmallNumberFormat: "+,.3f" }
            low: *points
            high: *points
  - height: 26
    charts:
      - title: Failures, fallbacks and retries
        kind: table
        dataset: result_arms
        params:
          all_columns:
            - series
            - connections
            - failures
            - failure_rate
            - fallbacks
            - fallback_rate
            - hello_retry_rate
            - resumption_rate
            - loss_rate
          order_by_cols: ['["series", true]']
          column_config:
            connections: &count { d3NumberFormat: ",d" }
            failures: *count
            fallbacks: *count
            failure_rate: &rate { d3NumberFormat: ".3~p", d3SmallNumberFormat: ".3~p" }
            fallback_rate: *rate
            hello_retry_rate: *rate
            resumption_rate: *rate
            loss_rate: *rate
tabs:
  Details:
    - height: 58
      charts:
        - title: Bytes in each message
          kind: table
          dataset: bytes_added
          where: ["NOT startsWith(message, 'handshake_')"]
          params:
            <<: *bytes
            all_columns: [part, series, bytes, added]
            order_by_cols: ['["message", false]', '["series", true]']
        - title: Outcomes
          kind: table
          dataset: result_outcomes
          params:
            all_columns: [ending, series, connections, rate]
            order_by_cols: ['["outcome", true]', '["series", true]']
            column_config: { connections: *count, rate: *rate }
            when_empty: These records do not say how connections ended.
    - height: 26
      charts:
        - title: Warnings
          kind: table
          dataset: result_notes
          where: ["kind != 'answer'"]
          params:
            all_columns: [kind, text]
            order_by_cols: ['["kind", true]', '["position", true]']
            when_empty: No warnings.
  Downloads:
    - height: 46
      charts:
        - title: Median time to last byte of completed downloads, in all segments
          kind: line
          dataset: result_last_byte
          ignores: [segment]
          where: ["p = 50 AND status = 'ok'"]
          params:
            x_axis: body_bytes
            metrics: [the_value]
            groupby: [series]
            markerEnabled: true
            x_axis_number_format: ".4~s"
            x_axis_title: Body (bytes)
            y_axis_title: Time to last byte (ms)
