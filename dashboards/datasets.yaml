# Each dataset's columns, by type, with their labels. A dataset without `sql` is the result table
# of its name. Each number NAME has a metric the_NAME: its value, where the filters leave one row.
# Each count has one too, which is its sum.
#
# `words` are columns made by SQL, each with its label.
#
# The SQL here only arranges published figures. A band is drawn as its two edges, since Superset's
# shaded band goes missing where it lies wholly below zero.

common:
  text: { experiment: Experiment, side: Side, dimension: Dimension, segment: Segment }
  flags: { simulated: Simulated }
  times: { refreshed_at: Refreshed (UTC) }

datasets:
  result_connections:
    description: Start here for a chart of your own. Each record is in one row, so sums are right.
    common: false
    text: { experiment: Experiment, side: Side, arm: Arm }
    flags: { simulated: Simulated }
    counts: { records: Records, failures: Failures }
    times: { minute: Time of connecting (UTC) }

  status:
    common: false
    sql: >-
      SELECT experiment, side, segment, if(simulated, 'SIMULATED', 'not simulated') AS data,
      metric, baseline, dimension, concat(toString(units), ' ', replaceAll(resampling, '_', ' ')) AS resampled,
      refreshed_at FROM result_segments
    text:
      experiment: Experiment
      side: Side
      segment: Segment
      data: Data
      dimension: Dimension
      metric: Metric
      baseline: Baseline
      resampled: Intervals resample
    words:
      measured:
        - Time measured
        - >-
          multiIf(metric = 'ttlb', 'to last byte', metric = 'ttfb', 'to first byte',
          metric = 'connect', 'connecting', metric)
    times: { refreshed_at: Refreshed (UTC) }

  result_segments:
    text: { metric: Time measured, baseline: Baseline, resampling: Resampling }
    numbers: { units: Units resampled }

  result_notes:
    text: { kind: Kind, text: Text, code: Code }
    numbers: { position: Position }

  result_arms:
    text: { arm: Arm name, series: Arm, colour: Colour }
    counts:
      connections: Connections
      failures: Failures
      fallbacks: Fallbacks
      hello_retries: HelloRetryRequests
    numbers:
      clients: Clients
      failure_rate: Failed
      fallback_rate: Fell back
      hello_retry_rate: Hello retried
      resumption_rate: Resumed
      loss_rate: Met loss
      round_trips: Round trips
      keygen: Key generation (ms)
      encaps: Encapsulation (ms)
      decaps: Decapsulation (ms)

  result_percentiles:
    text: { arm: Arm name, series: Arm, status: Status }
    words: &remark
      remark:
        - Remark
        - >-
          multiIf(status = 'too_few', 'too few connections', status = 'not_reached',
          'among the failures', '')
    numbers:
      p: Percentile
      value: Time (ms)
      low: 95% low
      high: 95% high
      maritz_jarrett_low: Maritz-Jarrett low
      maritz_jarrett_high: Maritz-Jarrett high

  result_distribution:
    text: { arm: Arm name, series: Arm }
    numbers: { p: Percentile, value: Time (ms) }

  result_histogram:
    text: { arm: Arm name, series: Arm }
    numbers: { low: From (ms), high: Up to (ms), share: Share }

  result_differences:
    text: { arm: Arm name, series: Arm, baseline: Baseline, status: Status }
    numbers: &added
      { p: Percentile, value: Added (ms), low: 95% low, high: 95% high, percent: Added (%) }

  result_difference_curve:
    text: { arm: Arm name, series: Arm, baseline: Baseline }
    numbers: *added

  result_crossovers:
    text: { arm: Arm name, series: Arm, baseline: Baseline, faster_above: Faster above }
    numbers: { percentile: Percentile, low: 95% low, high: 95% high, size: Size (ms) }

  result_per_client:
    text: { arm: Arm name, series: Arm, baseline: Baseline, status: Status }
    numbers: { p: Percentile, value: Added (ms), low: 95% low, high: 95% high }

  result_per_client_curve:
    text: { arm: Arm name, series: Arm, baseline: Baseline }
    numbers: { p: Percentile, value: Added (ms) }

  result_verdicts:
    text:
      arm: Arm name
      series: Arm
      baseline: Baseline
      decision: Decision
      code: Code
      time: Decision on time
      failures: Decision on failures
      reason: Why
      added_p50: Added at p50 (ms)
      added_p95: Added at p95 (ms)
      crossover: Crossover
    words:
      verdict:
        - Verdict
        - &verdict >-
          multiIf(decision = 'over_budget', 'Over budget', decision = 'within_budget',
          'Within budget', 'Undecided')
    numbers:
      rank: Rank
      failure_difference: Failure rate added
      failure_difference_low: 95% low
      failure_difference_high: 95% high
      share_not_slower: Clients not slower

  result_bytes:
    text: { arm: Arm name, series: Arm, message: Message }
    numbers: { bytes: Mean bytes }

  result_outcomes:
    text: { arm: Arm name, series: Arm, outcome: Outcome code }
    words: { ending: [Outcome, "replaceAll(outcome, '_', ' ')"] }
    counts: { connections: Connections }
    numbers: { rate: Share }

  result_traffic:
    description: Only the latest 1,440 minutes that have records. result_connections has them all.
    counts: { records: Records }
    times: { minute: Minute (UTC) }

  result_adoption:
    text: { negotiated_group: Group }
    counts: { records: Records }
    numbers: { share: Share }
    times: { period: Period (UTC) }

  result_vantages:
    text: { vantage: Vantage name }
    words: { place: [Vantage, "if(vantage = '', 'not named', vantage)"] }
    counts: { records: Records }
    times: { last_seen: Last seen (UTC) }

  result_code_paths:
    text: { offered_group: Group offered, kem_path: Code path, arch: Architecture }
    counts: { records: Records }

  result_dead_letters:
    common: false
    text: { source: Source, reason: Reason }
    counts: { letters: Letters }
    times: { last_seen: Latest (UTC) }

  difference_bands:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, p,
      if(tupleElement(line, 1) = '', series,
      concat(substring(series, 1, position(series, ':') - 1), tupleElement(line, 1))) AS name,
      tupleElement(line, 2) AS ms
      FROM result_difference_curve ARRAY JOIN
      [tuple('', value), tuple(' low', low), tuple(' high', high)] AS line
      UNION ALL
      SELECT DISTINCT experiment, simulated, refreshed_at, side, dimension, segment, nearest_p,
      'crossover', 0 FROM result_crossovers
    text: { name: Series }
    numbers: { p: Percentile, ms: Added (ms) }

  per_client_lines:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, series AS name, p, value
      FROM result_per_client_curve
      UNION ALL
      SELECT experiment, simulated, refreshed_at, side, dimension, segment,
      concat('noise for ', substring(series, 1, position(series, ':') - 1)), p, value
      FROM result_per_client_noise
    text: { name: Series }
    numbers: { p: Percentile, value: Added (ms) }

  result_last_byte:
    text: { arm: Arm name, series: Arm, status: Status }
    numbers:
      { body_bytes: Body (bytes), p: Percentile, value: Time (ms), low: 95% low, high: 95% high }

  result_checks:
    text: { arm: Arm name, series: Arm, baseline: Baseline, decision: Decision }
    numbers:
      p: Percentile
      value: Added
      low: 95% low
      high: 95% high
      allowed: Allowed
      baseline_value: The baseline's

  result_hotspots:
    text:
      arm: Arm name
      series: Arm
      baseline: Baseline
      field: Field
      field_value: Value
      reason: Why
      status: Status
    numbers:
      position: Position
      share: Share of connections
      p: Percentile
      value: Added (ms)
      low: 95% low
      high: 95% high

  result_everyone_else:
    text:
      { arm: Arm name, series: Arm, baseline: Baseline, decision: Decision, reason: Why, status: Status }
    numbers:
      { share: Share of connections, p: Percentile, value: Added (ms), low: 95% low, high: 95% high }

  who_pays:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, series, position,
      multiIf(field = 'period', concat('the period from ', field_value),
      field_value = 'null', concat(field, ' not known'), concat(field, ' ', field_value)) AS place,
      share, 'over_budget' AS decision, value FROM result_hotspots WHERE p = 50
      UNION ALL
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, series, toInt64(0),
      'everyone else', share, decision, value FROM result_everyone_else WHERE p = 50
    text: { series: Arm, place: Who, decision: Decision }
    words: { verdict: [Verdict, *verdict] }
    numbers: { position: Position, share: Share, value: Added at p50 (ms) }

  verdicts_in_figures:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, series, decision, rank,
      p50, p95, replaceRegexpAll(added_p50, '^[^(]*[(]|[)]$', '') AS range_p50,
      replaceRegexpAll(added_p95, '^[^(]*[(]|[)]$', '') AS range_p95
      FROM result_verdicts LEFT JOIN (
      SELECT experiment, side, segment, series, maxIf(value, p = 50) AS p50,
      maxIf(value, p = 95) AS p95 FROM result_differences GROUP BY experiment, side, segment, series
      ) AS added USING (experiment, side, segment, series)
    text: { series: Arm, decision: Decision, range_p50: Interval at p50, range_p95: Interval at p95 }
    words: { verdict: [Verdict, *verdict] }
    numbers: { rank: Rank, p50: Added at p50 (ms), p95: Added at p95 (ms) }

  result_matching:
    text: { arm: Arm name, series: Arm, baseline: Baseline, fields: Matched on, status: Status }
    numbers:
      share: Share matched
      p: Percentile
      value: Added without matching (ms)
      low: 95% low
      high: 95% high

  verdicts_explained:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, series, decision, rank,
      concat(upper(substring(reason, 1, 1)), substring(reason, 2), '.',
      if(ifNull(matched_on, '') = '', '',
      concat(' Compared like for like, by ', replaceAll(replaceAll(
      substring(matched_on, 2, length(matched_on) - 2), '_', ' '), ',', ', '),
      '.'))) AS why
      FROM result_verdicts LEFT JOIN (
      SELECT DISTINCT experiment, side, segment, series,
      replaceAll(replaceAll(replaceAll(concat(',', fields, ','),
      ',ts,', ',time of measuring,'), ',rtt_us,', ',round trip,'), ',resumed,', ',resumption,')
      AS matched_on FROM result_matching
      ) AS matched USING (experiment, side, segment, series)
    text: { series: Arm, decision: Decision, why: Why }
    words: { verdict: [Verdict, *verdict] }
    numbers: { rank: Rank }

  findings:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, kind, text,
      multiIf(kind = 'answer', 0, kind = 'problem', 1000, 2000) + position AS place
      FROM result_notes
      UNION ALL
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, 'crossover',
      concat(series, ' against the baseline: ', crossover), 3000 + rank
      FROM result_verdicts WHERE crossover != 'none found'
    text: { kind: Kind, text: Text }
    numbers: { place: Position }

  differences_explained:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, series, p, value, low,
      high, percent, status, ifNull(toString(round(unmatched, 3)), '') AS unmatched_ms
      FROM result_differences LEFT JOIN (
      SELECT experiment, side, segment, series, p, value AS unmatched FROM result_matching
      ) AS matched USING (experiment, side, segment, series, p)
    text: { series: Arm, status: Status, unmatched_ms: If not like for like (ms) }
    words: *remark
    numbers: *added

  failures_added:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, series,
      failures AS decision, 100 * failure_difference AS points,
      100 * failure_difference_low AS low, 100 * failure_difference_high AS high
      FROM result_verdicts
    text: { series: Arm, decision: Decision }
    words:
      verdict:
        - On failures
        - concat(upper(substring(decision, 1, 1)), replaceAll(substring(decision, 2), '_', ' '))
    numbers: { points: Added (percentage points), low: 95% low, high: 95% high }

  bytes_added:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, series, message, bytes,
      toInt64(round(bytes - baseline_bytes)) AS extra
      FROM result_bytes LEFT JOIN (
      SELECT experiment, side, segment, message, bytes AS baseline_bytes
      FROM result_bytes WHERE startsWith(series, 'A: ')
      ) AS baselines USING (experiment, side, segment, message)
    text: { series: Arm, message: Message code }
    words:
      part:
        - Part
        - >-
          multiIf(message = 'client_hello', 'ClientHello', message = 'server_hello', 'ServerHello',
          message = 'certificate', 'Certificate', message = 'certificate_verify',
          'CertificateVerify', message = 'handshake_sent', 'All that is sent',
          message = 'handshake_received', 'All that is received', message)
      added:
        - Against the baseline
        - >-
          multiIf(startsWith(series, 'A: '), 'the baseline', extra IS NULL, 'not known',
          extra = 0, 'the same', concat(if(extra > 0, '+', '-'),
          if(abs(extra) < 1000, toString(abs(extra)), concat(toString(intDiv(abs(extra), 1000)),
          ',', leftPad(toString(modulo(abs(extra), 1000)), 3, '0'))),
          multiIf(message = 'handshake_sent', ' sent', message = 'handshake_received',
          ' received', '')))
    numbers: { bytes: Mean bytes, extra: Extra bytes }

  overview_by_segment:
    sql: >-
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, total, budget,
      problems, if(simulated, 'SIMULATED', 'not simulated') AS data
      FROM (
      SELECT experiment, simulated, refreshed_at, side, dimension, segment, sum(records) AS total
      FROM result_vantages GROUP BY experiment, simulated, refreshed_at, side, dimension, segment
      ) AS totals INNER JOIN (
      SELECT experiment, budget, problems FROM result_experiments
      ) AS experiments USING (experiment)
    text: { data: Data, budget: Budget }
    counts: { total: Records }
    numbers: { problems: Parts not published }
