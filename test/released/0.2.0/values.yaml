# Every value that 0.2.0's schema names.
image: {repository: registry.example/gracekeeper, tag: pinned, digest: '', pullPolicy: Always}
wrapperImage: {repository: registry.example/gracekeeper-hook, tag: 0.2.0, digest: ''}
imagePullSecrets: [{name: registry}]
policy:
  version: 1
  mode: enforce
  minimumMode: warn
  denyRulesUpTo: "0.2"
  provider: eks
  maxGracePeriodSeconds: 900
  rules:
    poststart-unbounded: error
    prestop-over-grace: warning
    grace-over-deadline: note
    sidecar-stops-first: disabled
  exemptions:
    namespaces: [legacy, preview-*]
    users: [system:serviceaccount:velero:velero]
    groups: [system:masters]
    controllerUsers: [system:kube-controller-manager]
    allowIgnoreAnnotation: false
  injection:
    everywhere: true
    delivery: init
    image: registry.example/gracekeeper-hook:0.2.0
    imagePullSecrets: [registry]
    postStartTimeout: 2m
    hookOutput: all
    addReserve: false
    wrapperVersion: "0.2.0"
webhook:
  enabled: true
  failurePolicy: Fail
  timeoutSeconds: 7
  port: 10260
  hostNetwork: true
  excludedNamespaces: [kube-system, monitoring]
  namespaceSelector: {matchLabels: {team: shop}, matchExpressions: [{key: tier, operator: Exists}]}
  objectSelector: {matchLabels: {checked: 'yes'}, matchExpressions: [{key: canary, operator: DoesNotExist}]}
  matchConditions: [{name: not-a-dry-run, expression: '!request.dryRun'}]
  skipPodsWithoutHooks: true
  annotations: {example.test/owner: platform}
certificates:
  source: cert-manager
  lifetime: 2160h
  certManager:
    issuerRef: {name: internal, kind: ClusterIssuer, group: cert-manager.io}
  secret: {name: '', caBundle: ''}
replicas: 3
logLevel: debug
resources: {requests: {cpu: 200m, memory: 200Mi}, limits: {memory: 600Mi}}
podDisruptionBudget: {enabled: true, maxUnavailable: 34%}
priorityClassName: system-cluster-critical
topologySpreadConstraints: [{maxSkew: 2, topologyKey: rack, whenUnsatisfiable: ScheduleAnyway}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: system, operator: Exists}]}]
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
podAnnotations: {example.test/scrape: 'true'}
podLabels: {team: platform}
podSecurityContext: {runAsUser: 1000}
audit:
  enabled: true
  interval: 10m
  publish: true
  installReportCRD: true
  extraRules: [{apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}]
  resources: {requests: {cpu: 30m, memory: 180Mi}, limits: {memory: 700Mi}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: batch, operator: Exists}]}]
  nodeSelector: {pool: batch}
  tolerations: [{key: batch, operator: Exists}]
  podAnnotations: {example.test/scrape: 'false'}
  podLabels: {team: audit}
facts: {services: false, configMaps: true}
watcher: {enabled: true}
metrics:
  port: 9500
  serviceMonitor: {enabled: true, interval: 1m, labels: {release: prometheus}}
  prometheusRule: {enabled: true, certificateExpiryDays: 7, auditStaleMinutes: 90, labels: {release: prometheus}}
  dashboard: {enabled: true, namespace: monitoring, labels: {dashboard: '1'}, annotations: {folder: platform}}
networkPolicy:
  enabled: true
  webhookFrom: [{ipBlock: {cidr: 192.0.2.0/24}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {name: monitoring}}}]
  apiServerTo: [{ipBlock: {cidr: 198.51.100.0/24}}]
  apiServerPorts: [8443]
nameOverride: keeper
fullnameOverride: keeper
enabled: true
global: {}
report-crds: {}
