# promtool test rules rules_test.yml. Time starts at 0. `_` is a scrape without the series.
rule_files: [rules.yml]

tests:
  - name: a shift fires for five minutes, whenever between two scrapes it came
    interval: 1m
    input_series:
      - {series: 'regimed_alerts_total{stream="A", cause="drift", severity="major"}', values: 1x9 2x20}
      - {series: 'regimed_last_alert_timestamp_seconds{stream="A", cause="drift", severity="major"}', values: 0x9 590x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: RegimeShift}
      - eval_time: 10m
        alertname: RegimeShift
        exp_alerts: &shift
          - exp_labels: {kind: market, severity: critical, stream: A, cause: drift, published: 1970-01-01 00:09:50 +0000 UTC}
            exp_annotations: &major
              summary: "A changed regime: drift"
              description: A major change. The live page and the alerts topic say since when, and from what to what.
              runbook: docs/runbook.md#regimeshift
      - {eval_time: 10m, alertname: MinorRegimeShift}
      - {eval_time: 16m, alertname: RegimeShift}

  - name: a second shift is an alert of its own, which Alertmanager will not take for a repeat
    interval: 1m
    input_series:
      - {series: 'regimed_alerts_total{stream="A", cause="drift", severity="major"}', values: _x10 1 1 2}
      - {series: 'regimed_last_alert_timestamp_seconds{stream="A", cause="drift", severity="major"}', values: _x10 590 590 700}
    alert_rule_test:
      - {eval_time: 11m, alertname: RegimeShift, exp_alerts: *shift}
      - eval_time: 12m
        alertname: RegimeShift
        exp_alerts:
          - exp_labels: {kind: market, severity: critical, stream: A, cause: drift, published: 1970-01-01 00:11:40 +0000 UTC}
            exp_annotations: *major

  - name: the first shift of a new stream fires
    interval: 1m
    input_series:
      - {series: 'regimed_alerts_total{stream="A", cause="drift", severity="major"}', values: _x10 1x20}
      - {series: 'regimed_last_alert_timestamp_seconds{stream="A", cause="drift", severity="major"}', values: _x10 590x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: RegimeShift, exp_alerts: *shift}
      - {eval_time: 16m, alertname: RegimeShift}

  - name: a shift after a restart fires, although the counter reads the same
    interval: 1m
    input_series:
      - {series: 'regimed_alerts_total{stream="A", cause="drift", severity="major"}', values: 1x9 stale 1x9}
      - {series: 'regimed_last_alert_timestamp_seconds{stream="A", cause="drift", severity="major"}', values: 0x9 stale 590x9}
    alert_rule_test:
      - {eval_time: 9m, alertname: RegimeShift}
      - {eval_time: 11m, alertname: RegimeShift, exp_alerts: *shift}

  - name: an old shift does not fire again after a gap in the scrapes
    interval: 1m
    input_series:
      - {series: 'regimed_alerts_total{stream="A", cause="drift", severity="major"}', values: 1x9 stale _x9 1x9}
      - {series: 'regimed_last_alert_timestamp_seconds{stream="A", cause="drift", severity="major"}', values: 0x9 stale _x9 0x9}
    alert_rule_test:
      - {eval_time: 20m, alertname: RegimeShift}
      - {eval_time: 22m, alertname: RegimeShift}

  - name: a minor shift pages nobody
    interval: 1m
    input_series:
      - {series: 'regimed_alerts_total{stream="A", cause="shape", severity="minor"}', values: 1 2}
      - {series: 'regimed_last_alert_timestamp_seconds{stream="A", cause="shape", severity="minor"}', values: 0 50}
    alert_rule_test:
      - {eval_time: 1m, alertname: RegimeShift}
      - eval_time: 1m
        alertname: MinorRegimeShift
        exp_alerts:
          - exp_labels: {kind: market, severity: info, stream: A, cause: shape, published: 1970-01-01 00:00:50 +0000 UTC}
            exp_annotations:
              summary: "A changed a little: shape"
              description: A minor change. The live page and the alerts topic say since when, and from what to what.
              runbook: docs/runbook.md#minorregimeshift

  - name: a market-wide shift needs five streams, and a fifth of the market
    interval: 1m
    input_series:
      - {series: 'regimed_alerts_total{stream="A", cause="drift", severity="major"}', values: 1 2 2 2}
      - {series: 'regimed_alerts_total{stream="A", cause="shape", severity="major"}', values: 1 2 2 2}
      - {series: 'regimed_alerts_total{stream="B", cause="drift", severity="major"}', values: 1 2 2 2}
      - {series: 'regimed_alerts_total{stream="C", cause="drift", severity="major"}', values: 1 2 2 2}
      - {series: 'regimed_alerts_total{stream="D", cause="drift", severity="major"}', values: 1 2 2 2}
      - {series: 'regimed_alerts_total{stream="E", cause="drift", severity="major"}', values: 1 1 2 2}
      - {series: 'regimed_streams{state="watching"}', values: 10 10 10 100}
    alert_rule_test:
      - {eval_time: 1m, alertname: MarketWideShift}
      - eval_time: 2m
        alertname: MarketWideShift
        exp_alerts:
          - exp_labels: {kind: market, severity: critical}
            exp_annotations:
              summary: 5 streams changed regime together
              description: At least five streams, and a fifth of those being scored, had a major change within five minutes.
              runbook: docs/runbook.md#marketwideshift
      - {eval_time: 3m, alertname: MarketWideShift}

  - name: a process that goes down
    interval: 1m
    input_series:
      - {series: 'up{job="regimed", instance="a:9464"}', values: 1 1 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: ServiceDown}
      - eval_time: 3m
        alertname: ServiceDown
        exp_alerts:
          - exp_labels: {kind: health, severity: critical, job: regimed, instance: "a:9464"}
            exp_annotations:
              summary: regimed is down
              description: Prometheus cannot scrape a:9464.
              runbook: docs/runbook.md#servicedown

  - name: no process at all
    interval: 1m
    alert_rule_test:
      - eval_time: 2m
        alertname: ServiceDown
        exp_alerts:
          - exp_labels: {kind: health, severity: critical, job: regimed}
            exp_annotations:
              summary: regimed is down
              description: Prometheus cannot scrape any regimed process.
              runbook: docs/runbook.md#servicedown

  - name: a failing health check
    interval: 1m
    input_series:
      - {series: 'regimed_healthy{instance="a:9464"}', values: 1 0 1 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: ServiceUnhealthy}
      - eval_time: 4m
        alertname: ServiceUnhealthy
        exp_alerts:
          - exp_labels: {kind: health, severity: critical, instance: "a:9464"}
            exp_annotations:
              summary: regimed is running but not scoring
              description: a:9464 fails its health check. /healthz gives the reason.
              runbook: docs/runbook.md#serviceunhealthy

  - name: the feed is stale when no process reads, not when one has no partition
    interval: 1m
    input_series:
      - {series: 'regimed_ticks_total{instance="a"}', values: 0+100x10 1000x10}
      - {series: 'regimed_ticks_total{instance="b"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 13m, alertname: StaleFeed}
      - eval_time: 15m
        alertname: StaleFeed
        exp_alerts:
          - exp_labels: {kind: health, severity: warning}
            exp_annotations:
              summary: No ticks are arriving
              description: No process has read a tick for five minutes. Unless the market is closed, regimed is blind.
              runbook: docs/runbook.md#stalefeed

  - name: part of the feed goes stale
    interval: 1m
    input_series:
      - {series: 'regimed_streams{state="watching"}', values: 9x9 5x10}
      - {series: 'regimed_streams{state="stale"}', values: 1x9 5x10}
    alert_rule_test:
      - {eval_time: 14m, alertname: StaleStreams}
      - eval_time: 15m
        alertname: StaleStreams
        exp_alerts:
          - exp_labels: {kind: health, severity: warning}
            exp_annotations:
              summary: 50% of the streams are stale
              description: These streams have stopped ticking, so a change in them would go unseen.
              runbook: docs/runbook.md#stalestreams

  - name: lag that lasts, and not a burst
    interval: 1m
    input_series:
      - {series: 'regimed_consumer_lag_records{topic="ticks", partition="0"}', values: 900000x3 0 75000x10}
      - {series: 'regimed_consumer_lag_records{topic="ticks", partition="1"}', values: 0x4 75000x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: ConsumerLag}
      - eval_time: 10m
        alertname: ConsumerLag
        exp_alerts:
          - exp_labels: {kind: health, severity: warning, topic: ticks}
            exp_annotations:
              summary: regimed is 150k records behind on ticks
              description: Scores and alerts are late. Nothing is lost while the input is within retention.
              runbook: docs/runbook.md#consumerlag

  - name: rejects above one percent
    interval: 1m
    input_series:
      - {series: regimed_ticks_total, values: 0+1000x10}
      - {series: 'regimed_rejects_total{reason="late"}', values: 0+5x10}
      - {series: 'regimed_rejects_total{reason="malformed"}', values: 0+50x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: TicksRejected}
      - eval_time: 10m
        alertname: TicksRejected
        exp_alerts: &malformed
          - exp_labels: {kind: health, severity: warning, reason: malformed}
            exp_annotations:
              summary: "Ticks are being rejected: malformed"
              description: More than 1% of the input is rejected for this reason. `regimed tail rejects` shows examples.
              runbook: docs/runbook.md#ticksrejected

  - name: a feed of which nothing parses
    interval: 1m
    input_series:
      - {series: regimed_ticks_total, values: 0x10}
      - {series: 'regimed_rejects_total{reason="malformed"}', values: 0+50x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: TicksRejected, exp_alerts: *malformed}
