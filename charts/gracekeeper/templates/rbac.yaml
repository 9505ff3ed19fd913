{{- $name := include "gracekeeper.fullname" . }}
{{- $labels := include "gracekeeper.labels" (list . "webhook") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  # A namespace's labels choose its mode, and its LimitRanges and ResourceQuotas bound the sidecar's resources.
  - apiGroups: ['']
    resources: [namespaces, limitranges, resourcequotas]
    verbs: [list, watch]
  # To let a rollback pass. They are listed only for an update that would otherwise be denied.
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list]
  {{- with include "gracekeeper.factRules" (list . "webhook") }}{{ trim . | nindent 2 }}{{ end }}
  {{- if include "gracekeeper.runsWatcher" . }}
  # To warn, when a workload is applied, that its pods were killed.
  - apiGroups: [gracekeeper.dev]
    resources: [stopreports]
    verbs: [list, watch]
  {{- end }}
  {{- if not (include "gracekeeper.hasFixedCA" .) }}
  # To keep caBundle in step with the certificate. From Kubernetes 1.30, an admission policy allows no other change.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- if eq .Values.certificates.source "self-issued" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  # A deleted Secret is put back by server-side apply, which names it, so that even create is limited to this one.
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [{{ include "gracekeeper.tlsSecret" . }}]
    verbs: [list, watch, patch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
