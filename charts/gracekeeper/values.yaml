# A released chart names the images that were pushed with it, and pins them by digest until you set a repository, tag or
# digest of your own. In a checkout, the defaults are the names that `npm run images` gives.
image:
  repository: localhost/gracekeeper
  # Empty means the chart's appVersion.
  tag: ''
  # sha256:…; wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent

# Injected pods pull this image in their own namespaces: see policy.injection.imagePullSecrets.
wrapperImage:
  repository: localhost/gracekeeper-hook
  tag: ''
  digest: ''

# For Gracekeeper's own pods: [{name: registry}]
imagePullSecrets: []

# The policy file (docs/reference/policy.md). A change rolls the pods.
policy:
  # audit | warn | enforce | strict. A namespace's gracekeeper.dev/mode label overrides it.
  mode: warn
  # A namespace's label cannot go below this.
  minimumMode: audit
  # provider: gke | gke-autopilot | eks | aks | openshift
  # maxGracePeriodSeconds: 600
  # Rule id: error | warning | note | disabled
  rules: {}
  exemptions:
    # Names, or patterns such as preview-*. They are neither checked nor reported, but still
    # injected. See also webhook.excludedNamespaces.
    namespaces: []
    users: []
    groups: []
    # Whose controller-owned objects are never denied. Empty means anyone's.
    controllerUsers: []
    allowIgnoreAnnotation: true
  injection:
    # false: only where a namespace or pod has the label gracekeeper.dev/inject=enabled.
    # true: everywhere but where that label says disabled.
    everywhere: false
    # Unset, it is sidecar from Kubernetes 1.29 and init before. The chart sees only the API
    # server's version, so set init while any kubelet is older than 1.29.
    # delivery: sidecar
    postStartTimeout: 300s
    # How much of a hook's output goes to the sidecar's log, which the view role can read: none | tail | all
    hookOutput: none
    # Names of pull secrets to add to injected pods. Each must exist in the pod's namespace.
    imagePullSecrets: []

# What the webhook and the audit read besides a workload. docs/reference/security.md says what each right exposes.
facts:
  # Services, Ingresses and Gateway routes, to tell which pods get requests while they stop.
  services: true
  # The ConfigMaps that hold hooks' scripts and settings. This gives the right to get any ConfigMap in the cluster.
  # The audit then reads them. The webhook does so only if networkPolicy.webhookFrom restricts its callers.
  configMaps: false

webhook:
  # false removes both webhook configurations and leaves everything else running: the off switch.
  enabled: true
  # Ignore: while no replica answers, pods are created unchecked and without the sidecar.
  # Fail: they are refused. Gracekeeper's own pods and updates of any pod pass either way.
  failurePolicy: Ignore
  timeoutSeconds: 3
  # A private GKE cluster's firewall lets the control plane reach 10250 and 443 only.
  # On EKS Fargate choose another, such as 10260, because the kubelet has 10250 of the pod's own address.
  port: 10250
  # For a control plane that cannot reach pod addresses, such as EKS with another CNI.
  # Set port as well, since the kubelet has 10250 on the node.
  hostNetwork: false
  # Never sent to the webhook. The release's own namespace is always added.
  excludedNamespaces: [kube-system]
  # Label selectors that narrow every webhook further.
  namespaceSelector: {}
  objectSelector: {}
  # More conditions for every webhook, [{name, expression}]. Needs Kubernetes 1.28.
  matchConditions: []
  # Keeps pods with no hook away from /mutate (Kubernetes 1.28 and later). It is off because the API server
  # never goes back to a webhook that it skipped: a hook that a later webhook adds would get no limit.
  # A pod is still sent if it or its namespace has a drain-delay label.
  skipPodsWithoutHooks: false
  # On both webhook configurations, beside the one that keeps AKS from editing them (docs/reference/platforms.md).
  annotations: {}

certificates:
  # self-issued: the replicas make one certificate, share it through a Secret and renew it.
  # cert-manager: the chart asks cert-manager for one.
  # secret: you supply one, for <name>.<namespace>.svc.
  source: self-issued
  # For self-issued, and for cert-manager, which takes no less than 1h.
  lifetime: 8760h
  certManager:
    # {name, kind, group} of an issuer that fills in ca.crt. Empty makes a private CA.
    issuerRef: {}
  secret:
    # A Secret in the release's namespace with tls.crt, tls.key and ca.crt.
    name: ''
    # The CA as PEM, for a Secret that has no ca.crt.
    caBundle: ''

replicas: 2
# debug | info | warn | error
logLevel: info
# No CPU limit: throttling would delay every pod in the cluster. The memory limit leaves room for the largest review.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 512Mi
# For the webhook's pods, and for the audit's.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
# Empty makes a class of the chart's own, just below the system ones. Unlike those, it needs no quota on GKE.
priorityClassName: ''
# Empty prefers different nodes and different zones.
topologySpreadConstraints: []
affinity: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
podAnnotations: {}
podLabels: {}

# For all of Gracekeeper's own pods. No user is named, so that OpenShift can assign one; the image's is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

# Scans what is already in the cluster (docs/reference/audit.md). Its pod also runs the watcher.
audit:
  enabled: true
  # Every replica records stops and answers sidecars, and one of them scans.
  replicas: 2
  interval: 5m
  # false exports metrics only, and takes away the right to write reports.
  publish: true
  # Creates the PolicyReport definitions that the cluster lacks. Helm never changes or removes one, but `helm template`
  # and Argo CD cannot see the cluster: with them, leave this off if another tool brings the definitions.
  installReportCRD: false
  # More RBAC rules, so that it can follow pods up to the custom resources that own them:
  # [{apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}]
  extraRules: []
  resources:
    requests:
      cpu: 20m
      memory: 160Mi
    limits:
      memory: 512Mi
  affinity: {}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  podAnnotations: {}
  podLabels: {}

# Records how pods stop, in StopReports and Events (docs/reference/stops.md). It runs in the audit's pod, so only with audit.enabled.
watcher:
  enabled: true
  # Where the sidecar of a blocking postStart asks whether its pod has been deleted. Running pods keep the port that they were given.
  port: 9470

metrics:
  port: 9464
  # Both need the Prometheus Operator. The labels are those that your Prometheus selects.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    # Alert this long before the certificate expires. Keep it under a third of the certificate's lifetime.
    certificateExpiryDays: 14
    # Alert when the last complete scan is this old. Keep it above audit.interval.
    auditStaleMinutes: 60
    labels: {}
  # A ConfigMap that holds a dashboard, for Grafana's sidecar to load.
  dashboard:
    enabled: false
    # One that the sidecar searches. Empty means the release's.
    namespace: ''
    # Those that the sidecar selects. Empty means grafana_dashboard: "1".
    labels: {}
    annotations: {}

networkPolicy:
  enabled: false
  # Who may call the webhook: the API server, as [{ipBlock: {cidr: …}}]. Empty means anyone.
  webhookFrom: []
  # Who may read metrics. Empty means anyone.
  metricsFrom: []
  # Where the API server is, the only thing that the pods call. Empty means any address.
  apiServerTo: []
  # Its ports, behind the kubernetes Service as well as in front.
  apiServerPorts: [443, 6443]

nameOverride: ''
fullnameOverride: ''
