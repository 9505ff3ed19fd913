# The Grafana dashboard, in Grafana's own model. templates/dashboard.yaml turns it into JSON.
uid: gracekeeper
title: Gracekeeper
tags: [gracekeeper, kubernetes]
schemaVersion: 39
graphTooltip: 1
refresh: 1m
time: { from: now-24h, to: now }
templating:
  list:
    - { name: datasource, label: Data source, type: datasource, query: prometheus }
panels:
  - { id: 1, type: row, title: How pods stop, gridPos: { x: 0, 'y': 0, w: 24, h: 1 } }
  - id: 2
    type: stat
    title: Pods stopped
    gridPos: { x: 0, 'y': 1, w: 6, h: 4 }
    datasource: &prometheus { type: prometheus, uid: '${datasource}' }
    fieldConfig:
      defaults: { decimals: 0, color: { mode: fixed, fixedColor: text } }
    targets:
      - { refId: A, instant: true, expr: 'sum(increase(gracekeeper_pod_stops_total[$__range]))' }
  - id: 3
    type: stat
    title: Pods killed at the end of grace
    description: Kills under a shortened grace period are left out.
    gridPos: { x: 6, 'y': 1, w: 6, h: 4 }
    datasource: *prometheus
    fieldConfig: &zeroIsGood
      defaults:
        decimals: 0
        thresholds: { mode: absolute, steps: [{ color: green, value: null }, { color: red, value: 0.5 }] }
    targets:
      - refId: A
        instant: true
        expr: sum(increase(gracekeeper_pod_stops_total{outcome="killed",shortened="false"}[$__range]))
  - id: 4
    type: stat
    title: Hooks that failed or timed out
    description: Of injected pods, counted when the pod stops.
    gridPos: { x: 12, 'y': 1, w: 6, h: 4 }
    datasource: *prometheus
    fieldConfig: *zeroIsGood
    targets:
      - refId: A
        instant: true
        expr: sum(increase(gracekeeper_hook_duration_seconds_count{outcome=~"failed|timed-out"}[$__range]))
  - id: 5
    type: stat
    title: Workloads that missed injection
    gridPos: { x: 18, 'y': 1, w: 6, h: 4 }
    datasource: *prometheus
    fieldConfig: *zeroIsGood
    targets:
      - { refId: A, instant: true, expr: 'sum(gracekeeper_audit_findings{rule="not-injected"})' }
  - id: 6
    type: timeseries
    title: Stops a minute, by outcome
    description: A pod's outcome is the worst of its containers'.
    gridPos: { x: 0, 'y': 5, w: 12, h: 8 }
    datasource: *prometheus
    fieldConfig:
      defaults: &stacked { min: 0, custom: { fillOpacity: 40, stacking: { mode: normal } } }
      overrides:
        - matcher: { id: byName, options: clean }
          properties: [{ id: color, value: { mode: fixed, fixedColor: green } }]
        - matcher: { id: byName, options: killed }
          properties: [{ id: color, value: { mode: fixed, fixedColor: red } }]
        - matcher: { id: byName, options: unknown }
          properties: [{ id: color, value: { mode: fixed, fixedColor: gray } }]
    targets:
      - refId: A
        legendFormat: '{{outcome}}'
        expr: 60 * sum by (outcome) (rate(gracekeeper_pod_stops_total[$__rate_interval]))
  - id: 7
    type: bargauge
    title: Latest kill in each namespace
    description: Run gracekeeper stops -n NAMESPACE for the workloads.
    gridPos: { x: 12, 'y': 5, w: 12, h: 8 }
    datasource: *prometheus
    options: &bars { orientation: horizontal, displayMode: basic }
    fieldConfig:
      defaults:
        unit: dateTimeFromNow
        noValue: No kills
        displayName: '${__field.labels.namespace}'
        color: { mode: fixed, fixedColor: red }
    targets:
      - refId: A
        instant: true
        expr: sort_desc(topk(10, 1000 * max by (namespace) (max_over_time(gracekeeper_last_kill_timestamp_seconds[$__range]))))
  - id: 8
    type: timeseries
    title: Time that a container takes to stop
    gridPos: { x: 0, 'y': 13, w: 12, h: 8 }
    datasource: *prometheus
    # Pods stop in bursts, and between them a quantile has no value to draw a line to.
    fieldConfig:
      defaults: &seconds { unit: s, min: 0, custom: { showPoints: always } }
    targets:
      - refId: A
        legendFormat: median
        expr: histogram_quantile(0.5, sum by (le) (rate(gracekeeper_container_stop_duration_seconds_bucket[$__rate_interval])))
      - refId: B
        legendFormat: 99th percentile
        expr: histogram_quantile(0.99, sum by (le) (rate(gracekeeper_container_stop_duration_seconds_bucket[$__rate_interval])))
  - id: 9
    type: timeseries
    title: Share of its grace period that a pod uses
    gridPos: { x: 12, 'y': 13, w: 12, h: 8 }
    datasource: *prometheus
    fieldConfig:
      defaults: { unit: percentunit, min: 0, max: 1, custom: { showPoints: always } }
    targets:
      - refId: A
        legendFormat: median
        expr: histogram_quantile(0.5, sum by (le) (rate(gracekeeper_pod_stop_grace_ratio_bucket[$__rate_interval])))
      - refId: B
        legendFormat: 99th percentile
        expr: histogram_quantile(0.99, sum by (le) (rate(gracekeeper_pod_stop_grace_ratio_bucket[$__rate_interval])))
  - id: 10
    type: timeseries
    title: Time that a hook takes, 99th percentile
    gridPos: { x: 0, 'y': 21, w: 12, h: 8 }
    datasource: *prometheus
    fieldConfig: { defaults: *seconds }
    targets:
      - refId: A
        legendFormat: '{{hook}}'
        expr: histogram_quantile(0.99, sum by (le, hook) (rate(gracekeeper_hook_duration_seconds_bucket[$__rate_interval])))
  - id: 11
    type: timeseries
    title: Hooks a minute, by outcome
    gridPos: { x: 12, 'y': 21, w: 12, h: 8 }
    datasource: *prometheus
    fieldConfig: { defaults: *stacked }
    targets:
      - refId: A
        legendFormat: '{{outcome}}'
        expr: 60 * sum by (outcome) (rate(gracekeeper_hook_duration_seconds_count[$__rate_interval]))

  - { id: 12, type: row, title: Audit, gridPos: { x: 0, 'y': 29, w: 24, h: 1 } }
  - id: 13
    type: timeseries
    title: Findings by rule
    gridPos: { x: 0, 'y': 30, w: 12, h: 8 }
    datasource: *prometheus
    fieldConfig: { defaults: *stacked }
    targets:
      - { refId: A, legendFormat: '{{rule}}', expr: 'sum by (rule) (gracekeeper_audit_findings) > 0' }
  - id: 14
    type: bargauge
    title: Namespaces with the most findings
    gridPos: { x: 12, 'y': 30, w: 8, h: 8 }
    datasource: *prometheus
    options: *bars
    fieldConfig:
      defaults:
        min: 0
        noValue: No findings
        displayName: '${__field.labels.namespace}'
        color: { mode: fixed, fixedColor: orange }
    targets:
      - refId: A
        instant: true
        expr: sort_desc(topk(10, sum by (namespace) (gracekeeper_audit_namespace_findings)))
  - id: 15
    type: stat
    title: Last complete scan
    gridPos: { x: 20, 'y': 30, w: 4, h: 8 }
    datasource: *prometheus
    fieldConfig: &moment
      defaults: { unit: dateTimeFromNow, noValue: None, color: { mode: fixed, fixedColor: text } }
    targets:
      - { refId: A, instant: true, expr: '1000 * max(gracekeeper_audit_last_success_timestamp_seconds > 0)' }

  - { id: 16, type: row, title: Webhook, gridPos: { x: 0, 'y': 38, w: 24, h: 1 } }
  - id: 17
    type: timeseries
    title: Reviews a minute, by outcome
    gridPos: { x: 0, 'y': 39, w: 12, h: 8 }
    datasource: *prometheus
    fieldConfig: { defaults: *stacked }
    targets:
      - refId: A
        legendFormat: '{{outcome}}'
        expr: 60 * sum by (outcome) (rate(gracekeeper_admission_requests_total[$__rate_interval]))
  - id: 18
    type: timeseries
    title: Time to answer, 99th percentile
    gridPos: { x: 12, 'y': 39, w: 8, h: 8 }
    datasource: *prometheus
    fieldConfig: { defaults: *seconds }
    targets:
      - refId: A
        legendFormat: '{{route}}'
        expr: histogram_quantile(0.99, sum by (le, route) (rate(gracekeeper_admission_duration_seconds_bucket[$__rate_interval])))
  - id: 19
    type: stat
    title: Certificate expires
    gridPos: { x: 20, 'y': 39, w: 4, h: 8 }
    datasource: *prometheus
    fieldConfig: *moment
    targets:
      - { refId: A, instant: true, expr: '1000 * min(gracekeeper_certificate_expiry_timestamp_seconds)' }
