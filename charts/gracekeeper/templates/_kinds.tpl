{{/*
The built-in kinds that hold a pod template, by API group and resource, each with the name of its controller's
ServiceAccount. A test holds this list to WORKLOAD_KINDS in src/core/workload/kinds.ts.
*/}}
{{- define "gracekeeper.templatedKinds" -}}
"":
  replicationcontrollers: replication-controller
apps:
  daemonsets: daemon-set-controller
  deployments: deployment-controller
  replicasets: replicaset-controller
  statefulsets: statefulset-controller
batch:
  cronjobs: cronjob-controller
  jobs: job-controller
{{- end }}
