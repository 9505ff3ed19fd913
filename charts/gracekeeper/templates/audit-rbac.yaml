{{- if .Values.audit.enabled }}
{{- $name := include "gracekeeper.audit.fullname" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "audit") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "gracekeeper.labels" (list . "audit") | nindent 4 }}
rules:
  # The workloads, what decides their mode and injection, and the events that tell of their hooks.
  - apiGroups: [""]
    resources: [pods, namespaces, limitranges, resourcequotas, events]
    verbs: [list]
  {{- range $group, $kinds := include "gracekeeper.templatedKinds" . | fromYaml }}
  - apiGroups: [{{ quote $group }}]
    resources: [{{ keys $kinds | sortAlpha | join ", " }}]
    verbs: [list]
  {{- end }}
  # ControllerRevisions tell whether a hook that failed has been changed since.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]
  # To tell which budgets would block a drain.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # Only the node of a pod that looks stuck is read, to tell a dead node from a hung hook.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  {{- with include "gracekeeper.factRules" (list . "audit") }}{{ trim . | nindent 2 }}{{ end }}
  {{- if .Values.audit.publish }}
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports]
    verbs: [list, create, patch, delete]
  - apiGroups: [openreports.io]
    resources: [reports]
    verbs: [list, create, patch, delete]
  {{- end }}
  {{- if include "gracekeeper.runsWatcher" . }}
  # The watcher follows pods as they stop, and the events of failed preStop hooks. It keeps one report for each workload.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [watch]
  - apiGroups: [gracekeeper.dev]
    resources: [stopreports]
    verbs: [get, list, create, patch, delete]
  # It tells a workload's owner of a kill, or of a hook that failed.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
  {{- with .Values.audit.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gracekeeper.labels" (list . "audit") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "audit") | nindent 4 }}
rules:
  # The replicas choose the one that scans. RBAC cannot limit a create to one name, and Argo CD would not sync a Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "audit") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
