{{- $monitor := .Values.metrics.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "gracekeeper.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) ($monitor.labels | default dict) (include "gracekeeper.labels" (list . "metrics") | fromYaml) | toYaml | nindent 4 }}
spec:
  # The webhook's Service and the audit's. Each one's name becomes the job label.
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ include "gracekeeper.name" . | quote }}
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints:
    - port: metrics
      interval: {{ $monitor.interval }}
      # A metric's own `namespace` is that of the workloads that it counts, and must win over the scraped pod's.
      honorLabels: true
      metricRelabelings:
        # Without honorLabels, Prometheus renames that label. Queries that use the other name find it too.
        - action: replace
          sourceLabels: [__name__, exported_namespace, namespace]
          regex: gracekeeper_audit_namespace_findings;;(.+)
          targetLabel: exported_namespace
{{- end }}
