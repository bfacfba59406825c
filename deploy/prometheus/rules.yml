# `kind` decides who hears of an alert and `severity` how loudly: only `critical` pages.
# Each alert has an entry in docs/runbook.md and cases in rules_test.yml.
groups:
  - name: regimed-market
    rules:
      # The counter keeps a shift that came and went between two scrapes. Its first sample has nothing to increase from
      # (a new stream, or any stream after a restart), so that one is known by its timestamp.
      - record: stream:regimed_shifted:5m
        expr: |
          group by (stream, cause, severity) (
            increase(regimed_alerts_total[5m]) > 0
            or time() - last_over_time(regimed_last_alert_timestamp_seconds[5m]) < 300
          )

      # Its time tells a shift from the last one of its stream and cause. Without the label `published`, Alertmanager
      # takes it for an alert that it has already sent, for as long as any other stream's keeps their group alive.
      - record: stream:regimed_shifted_at:5m
        expr: |
          max by (stream, cause, severity) (last_over_time(regimed_last_alert_timestamp_seconds[5m]))
          and stream:regimed_shifted:5m

      - alert: RegimeShift
        expr: stream:regimed_shifted_at:5m{severity="major"}
        labels: {kind: market, severity: critical, published: "{{ $value | humanizeTimestamp }}"}
        annotations:
          summary: "{{ $labels.stream }} changed regime: {{ $labels.cause }}"
          description: A major change. The live page and the alerts topic say since when, and from what to what.
          runbook: docs/runbook.md#regimeshift

      - alert: MinorRegimeShift
        expr: stream:regimed_shifted_at:5m{severity="minor"}
        labels: {kind: market, severity: info, published: "{{ $value | humanizeTimestamp }}"}
        annotations:
          summary: "{{ $labels.stream }} changed a little: {{ $labels.cause }}"
          description: A minor change. The live page and the alerts topic say since when, and from what to what.
          runbook: docs/runbook.md#minorregimeshift

      - alert: MarketWideShift
        expr: |
          count(group by (stream) (stream:regimed_shifted:5m{severity="major"}))
            >= 5
            >= 0.2 * sum(regimed_streams{state=~"watching|relearning"})
        labels: {kind: market, severity: critical}
        annotations:
          summary: "{{ $value }} streams changed regime together"
          description: At least five streams, and a fifth of those being scored, had a major change within five minutes.
          runbook: docs/runbook.md#marketwideshift

  - name: regimed-health
    rules:
      - alert: ServiceDown
        expr: up{job="regimed"} == 0 or absent(up{job="regimed"})
        for: 1m
        labels: {kind: health, severity: critical}
        annotations:
          summary: regimed is down
          description: Prometheus cannot scrape {{ or $labels.instance "any regimed process" }}.
          runbook: docs/runbook.md#servicedown

      - alert: ServiceUnhealthy
        expr: regimed_healthy == 0
        for: 1m
        labels: {kind: health, severity: critical}
        annotations:
          summary: regimed is running but not scoring
          description: "{{ $labels.instance }} fails its health check. /healthz gives the reason."
          runbook: docs/runbook.md#serviceunhealthy

      - alert: StaleFeed
        expr: sum(rate(regimed_ticks_total[2m])) == 0
        for: 3m
        labels: {kind: health, severity: warning}
        annotations:
          summary: No ticks are arriving
          description: No process has read a tick for five minutes. Unless the market is closed, regimed is blind.
          runbook: docs/runbook.md#stalefeed

      - alert: StaleStreams
        expr: sum(regimed_streams{state="stale"}) / sum(regimed_streams) > 0.2
        for: 5m
        labels: {kind: health, severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the streams are stale"
          description: These streams have stopped ticking, so a change in them would go unseen.
          runbook: docs/runbook.md#stalestreams

      - alert: ConsumerLag
        expr: sum by (topic) (regimed_consumer_lag_records) > 100000
        for: 5m
        labels: {kind: health, severity: warning}
        annotations:
          summary: regimed is {{ $value | humanize }} records behind on {{ $labels.topic }}
          description: Scores and alerts are late. Nothing is lost while the input is within retention.
          runbook: docs/runbook.md#consumerlag

      - alert: TicksRejected
        expr: sum by (reason) (rate(regimed_rejects_total[5m])) > 0.01 * scalar(sum(rate(regimed_ticks_total[5m])))
        for: 5m
        labels: {kind: health, severity: warning}
        annotations:
          summary: "Ticks are being rejected: {{ $labels.reason }}"
          description: More than 1% of the input is rejected for this reason. `regimed tail rejects` shows examples.
          runbook: docs/runbook.md#ticksrejected
