{{- /* `helm upgrade --reuse-values` brings no default for a key that the installed chart lacked. */}}
{{- $dashboard := .Values.metrics.dashboard | default dict }}
{{- if $dashboard.enabled }}
{{- $labels := $dashboard.labels | default (dict "grafana_dashboard" "1") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gracekeeper.fullname" . }}-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- merge (dict) $labels (include "gracekeeper.labels" (list . "metrics") | fromYaml) | toYaml | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  gracekeeper.json: {{ .Files.Get "files/dashboard.yaml" | fromYaml | toJson | quote }}
{{- end }}
