{{- if .Values.podDisruptionBudget.enabled }}
{{- $names := dict "webhook" (include "gracekeeper.fullname" .) }}
{{- if .Values.audit.enabled }}{{ $_ := set $names "audit" (include "gracekeeper.audit.fullname" .) }}{{ end }}
{{- range $component, $name := $names }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list $ $component) | nindent 4 }}
spec:
  maxUnavailable: {{ $.Values.podDisruptionBudget.maxUnavailable }}
  {{- if semverCompare ">=1.27.0-0" $.Capabilities.KubeVersion.Version }}
  # A replica that cannot start must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "gracekeeper.selectorLabels" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
