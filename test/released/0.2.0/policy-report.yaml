---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata:
  name: gracekeeper-deployment-storefront-e0435604cc
  namespace: shop
  labels:
    app.kubernetes.io/managed-by: gracekeeper
scope:
  apiVersion: apps/v1
  kind: Deployment
  name: storefront
  namespace: shop
summary:
  pass: 0
  fail: 1
  warn: 0
  error: 0
  skip: 0
results:
  - source: gracekeeper
    policy: prestop-over-grace
    category: Pod lifecycle
    result: fail
    severity: high
    scored: true
    message: '"web" sleeps 45s in preStop but grace is 30s, leaving 2s after SIGTERM. Set terminationGracePeriodSeconds to 55 or more.'
    timestamp:
      seconds: 1798791256
      nanos: 0
    properties:
      resultID: b28b3a170e520ebbecfaf36bee7910ca
      container: web
      fieldPath: spec.template.spec.containers[0].lifecycle.preStop
---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata:
  name: gracekeeper-statefulset-broker-ca49c51665
  namespace: messaging
  labels:
    app.kubernetes.io/managed-by: gracekeeper
scope:
  apiVersion: apps/v1
  kind: StatefulSet
  name: broker
  namespace: messaging
summary:
  pass: 0
  fail: 1
  warn: 0
  error: 0
  skip: 0
results:
  - source: gracekeeper
    policy: poststart-unbounded
    category: Pod lifecycle
    result: fail
    severity: high
    scored: true
    message: 'postStart of "broker" waits with no limit; until it ends, the pod can neither start nor be deleted. Limit the wait, or wait for another service in an init container. Or label the pod template gracekeeper.dev/inject: enabled.'
    timestamp:
      seconds: 1798791256
      nanos: 0
    properties:
      resultID: 1e6788c40e805d1e1e800c960420daa5
      container: broker
      fieldPath: spec.template.spec.containers[0].lifecycle.postStart
---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata:
  name: gracekeeper-cronjob-export-1b26a9f094
  namespace: analytics
  labels:
    app.kubernetes.io/managed-by: gracekeeper
scope:
  apiVersion: batch/v1
  kind: CronJob
  name: export
  namespace: analytics
summary:
  pass: 0
  fail: 1
  warn: 1
  error: 0
  skip: 0
results:
  - source: gracekeeper
    policy: grace-over-deadline
    category: Pod lifecycle
    result: fail
    severity: high
    scored: true
    message: grace is 300s but the Job's deadline is 120s, so the pod can run for 420s. Set terminationGracePeriodSeconds to 120 or less, or raise activeDeadlineSeconds.
    timestamp:
      seconds: 1798791256
      nanos: 0
    properties:
      resultID: 197a98ac441c32621ca8228f729b39ed
      fieldPath: spec.jobTemplate.spec.template.spec.terminationGracePeriodSeconds
  - source: gracekeeper
    policy: long-grace-not-guaranteed
    category: Pod lifecycle
    result: warn
    severity: info
    scored: false
    message: grace is 300s, but an eviction or node shutdown gives less, and a kubelet restart starts it again. Make the shutdown safe to cut short and to repeat.
    timestamp:
      seconds: 1798791256
      nanos: 0
    properties:
      resultID: 8b5c921da99fcdd1d3f828c0c14e4c95
      fieldPath: spec.jobTemplate.spec.template.spec.terminationGracePeriodSeconds
---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata:
  name: gracekeeper-deployment-checkout-12caf5565a
  namespace: shop
  labels:
    app.kubernetes.io/managed-by: gracekeeper
scope:
  apiVersion: apps/v1
  kind: Deployment
  name: checkout
  namespace: shop
summary:
  pass: 0
  fail: 0
  warn: 2
  error: 0
  skip: 0
results:
  - source: gracekeeper
    policy: sidecar-stops-first
    category: Pod lifecycle
    result: warn
    severity: medium
    scored: true
    message: '"db-proxy" gets SIGTERM at once while "api", which talks to it, runs on for 15s or more. Move it to initContainers with restartPolicy: Always, so that it stops last.'
    timestamp:
      seconds: 1798791256
      nanos: 0
    properties:
      resultID: c94ed5aecc301b7a595704609882f58a
      container: db-proxy
      fieldPath: spec.template.spec.containers[1]
  - source: gracekeeper
    policy: uneven-shutdown
    category: Pod lifecycle
    result: warn
    severity: info
    scored: false
    message: '"db-proxy" is signalled at once but shows as running until "api" exits, at 15s or later. Do not rely on container status while the pod terminates.'
    timestamp:
      seconds: 1798791256
      nanos: 0
    properties:
      resultID: 99b173ded5f87b2ff374041f0b0b7e2e
      container: api
      fieldPath: spec.template.spec.containers[0]
