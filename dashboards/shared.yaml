# What the pages share.

# Each file in pages/ with its title, in the order of the menu.
pages:
  experiment: Experiment
  segments: Segments
  bytes-and-failures: Bytes and failures
  fleet: Fleet

# A filter holds at most one value, unless it takes `several`. `within` names the filters that
# narrow its choices. pqmeter_superset/choice.py decides what an empty one stands for.
filters:
  experiment: { title: Experiment, dataset: result_segments, column: experiment }
  side: { title: Side, dataset: result_segments, column: side, within: [experiment] }
  segment: &segment
    { title: Segment, dataset: result_segments, column: segment, within: [experiment] }
  segments: { <<: *segment, several: true }
  dimension:
    title: Curves by
    dataset: result_segments
    column: dimension
    where: ["dimension != 'all'"]
    within: [experiment]
  arm: { title: Curves of, dataset: result_verdicts, column: series, within: [experiment] }

# Superset's parameters for each kind of chart. A chart's own `params` add to them. Two are ours:
# `when_empty` is what a table without rows says, and `heads_page` marks the one with the notices.
kinds:
  table: &table
    viz_type: table
    query_mode: raw
    row_limit: 10000
    allow_render_html: false
    show_cell_bars: false
    color_pn: false
    table_timestamp_format: "%Y-%m-%d %H:%M:%S"

  heading:
    <<: *table
    heads_page: true
    all_columns: [data, experiment, side, segment, measured, baseline, resampled, refreshed_at]

  line: &axes
    viz_type: echarts_timeseries_line
    row_limit: 50000
    color_scheme: tolMuted
    truncate_metric: true
    show_legend: true
    legendType: plain
    legendOrientation: top
    sort_series_type: name
    sort_series_ascending: true
    rich_tooltip: true
    showTooltipTotal: false
    showTooltipPercentage: false
    x_axis_title_margin: 30
    y_axis_title_margin: 50
    y_axis_title_position: Left
    y_axis_format: ",.4~r"
    x_axis_number_format: ",.4~r"
    truncateXAxis: true

  bar:
    <<: *axes
    viz_type: echarts_timeseries_bar
    orientation: vertical

  number:
    viz_type: big_number_total
    y_axis_format: ",d"
