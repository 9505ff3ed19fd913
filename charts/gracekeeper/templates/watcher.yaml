{{- if include "gracekeeper.runsWatcher" . }}
{{- $name := include "gracekeeper.watcher.fullname" . }}
{{- $labels := include "gracekeeper.labels" (list . "audit") }}
{{- if eq (include "gracekeeper.watcher.port" . | int) (int .Values.metrics.port) }}
{{- fail "watcher.port and metrics.port must differ" }}
{{- end }}
# The sidecar of a blocking postStart asks here whether its pod has been deleted.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  selector:
    {{- include "gracekeeper.selectorLabels" (list . "audit") | nindent 4 }}
  ports:
    - { name: http, port: {{ include "gracekeeper.watcher.port" . }}, targetPort: watcher, protocol: TCP }
---
# The webhook fills this in. With no data here, an upgrade, a rollback or an Argo CD sync has nothing to blank.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
{{- range $component, $account := dict "webhook" (include "gracekeeper.fullname" .) "audit" (include "gracekeeper.audit.fullname" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $account }}-key
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list $ $component) | nindent 4 }}
rules:
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [{{ $name }}]
    verbs: [list, watch{{ if eq $component "webhook" }}, patch{{ end }}]
  {{- if eq $component "webhook" }}
  - apiGroups: ['']
    resources: [services]
    resourceNames: [{{ $name }}]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $account }}-key
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list $ $component) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $account }}-key
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
