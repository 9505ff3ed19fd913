{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- range $component := ternary (list "webhook" "audit") (list "webhook") .Values.audit.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "gracekeeper.fullname" $ }}-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list $ $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gracekeeper.selectorLabels" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- if eq $component "webhook" }}
    - ports:
        - { port: {{ $.Values.webhook.port }}, protocol: TCP }
      {{- with $policy.webhookFrom }}
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels:
              {{- include "gracekeeper.selectorLabels" (list $ "test") | nindent 14 }}
      {{- end }}
    {{- else if include "gracekeeper.runsWatcher" $ }}
    # The sidecar of any pod may ask whether that pod has been deleted.
    - ports:
        - { port: {{ include "gracekeeper.watcher.port" $ }}, protocol: TCP }
    {{- end }}
    - ports:
        - { port: {{ $.Values.metrics.port }}, protocol: TCP }
      {{- with $policy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        {{- range $policy.apiServerPorts }}
        - { port: {{ . }}, protocol: TCP }
        {{- end }}
      {{- with $policy.apiServerTo }}
      to:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
