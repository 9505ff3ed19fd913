{{/* What makes a container pass Pod Security restricted, with podSecurityContext. */}}
{{- define "gracekeeper.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# Puts the reason for a failed start, such as a bad policy key, in `kubectl describe pod`.
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "gracekeeper.serverImage" -}}
image: {{ include "gracekeeper.image" (list . .Values.image) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Takes (list $ component values), where values has podLabels and podAnnotations. */}}
{{- define "gracekeeper.podMetadata" -}}
{{- $root := index . 0 -}}
{{- $values := index . 2 -}}
labels:
  {{- merge (include "gracekeeper.labels" (list $root (index . 1)) | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
annotations:
  {{- with $values.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- include "gracekeeper.policyAnnotation" $root | nindent 2 }}
{{- end }}

{{/* Takes (list $ values), where values has the scheduling keys. */}}
{{- define "gracekeeper.podSettings" -}}
{{- $root := index . 0 -}}
{{- $settings := pick (last .) "nodeSelector" "tolerations" -}}
{{- $_ := set $settings "imagePullSecrets" $root.Values.imagePullSecrets -}}
{{- $_ = set $settings "securityContext" $root.Values.podSecurityContext -}}
{{- range $key, $value := $settings -}}
{{- if not $value }}{{ $_ = unset $settings $key }}{{ end -}}
{{- end -}}
{{- with $settings }}{{ toYaml . }}{{ end -}}
{{- end }}

{{/*
Prefers different nodes for the pods of a component. Takes (list $ component). Zones are left to gracekeeper.affinity,
because the scheduler drops all such preferences for a node that lacks the label of one.
*/}}
{{- define "gracekeeper.spread" -}}
- topologyKey: kubernetes.io/hostname
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels:
      {{- include "gracekeeper.selectorLabels" . | nindent 6 }}
  {{- if semverCompare ">=1.27.0-0" (first .).Capabilities.KubeVersion.Version }}
  # In a rollout, the old pods must not count, or both new ones can land on one node.
  matchLabelKeys: [pod-template-hash]
  {{- end }}
{{- end }}

{{/* The user's affinity, which prefers different zones unless it has a podAntiAffinity. Takes (list $ component values). */}}
{{- define "gracekeeper.affinity" -}}
{{- $selector := dict "matchLabels" (include "gracekeeper.selectorLabels" (initial .) | fromYaml) -}}
{{- $term := dict "weight" 50 "podAffinityTerm" (dict "topologyKey" "topology.kubernetes.io/zone" "labelSelector" $selector) -}}
{{- $affinity := (last .).affinity | default dict | deepCopy -}}
{{- if not (or $affinity.podAntiAffinity (last .).topologySpreadConstraints) -}}
{{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $term)) -}}
{{- end -}}
{{ toYaml $affinity }}
{{- end }}
