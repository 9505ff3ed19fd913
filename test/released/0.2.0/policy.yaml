# Every key that 0.2.0 reads, and none at its default where it has another value.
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
