{{- if include "gracekeeper.runsWatcher" . }}
# Kubernetes adds this role to view, and through that to edit and admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gracekeeper.fullname" . }}-stops-viewer
  labels:
    {{- include "gracekeeper.labels" (list . "audit") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [gracekeeper.dev]
    resources: [stopreports]
    verbs: [get, list, watch]
{{- end }}
