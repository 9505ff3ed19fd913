{{- define "gracekeeper.name" -}}
{{ .Values.nameOverride | default .Chart.Name }}
{{- end }}

{{/* Short enough that the longest suffix still fits a Service's 63 characters. */}}
{{- define "gracekeeper.fullname" -}}
{{- $name := include "gracekeeper.name" . -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{ .Values.fullnameOverride | default $full | trunc 48 | trimSuffix "-" }}
{{- end }}

{{- define "gracekeeper.audit.fullname" -}}
{{ include "gracekeeper.fullname" . }}-audit
{{- end }}

{{/* Each source has a Secret of its own, so that a change of source never mixes their contents. */}}
{{- define "gracekeeper.tlsSecret" -}}
{{- $source := .Values.certificates.source -}}
{{- if eq $source "secret" -}}
{{ required "certificates.secret.name is needed when certificates.source is secret" .Values.certificates.secret.name }}
{{- else -}}
{{ include "gracekeeper.fullname" . }}-{{ ternary "tls" "serving" (eq $source "self-issued") }}
{{- end -}}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "gracekeeper.selectorLabels" -}}
{{- $root := index . 0 -}}
app.kubernetes.io/name: {{ include "gracekeeper.name" $root | quote }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "gracekeeper.labels" -}}
{{- $root := index . 0 -}}
{{ include "gracekeeper.selectorLabels" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end }}

{{/*
Takes (list $ .Values.image). A released chart lists its images in an annotation, as REPOSITORY:VERSION@DIGEST, and one
of those is used only for that very repository and when no tag is set.
*/}}
{{- define "gracekeeper.image" -}}
{{- $chart := (index . 0).Chart -}}
{{- $image := index . 1 -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else if $image.tag -}}
{{ $image.repository }}:{{ $image.tag }}
{{- else -}}
{{- $name := printf "%s:%s" $image.repository $chart.AppVersion -}}
{{- range $released := index $chart.Annotations "gracekeeper.dev/images" | splitList "\n" -}}
{{- if hasPrefix (printf "%s@" $name) $released }}{{ $name = $released }}{{ end -}}
{{- end -}}
{{ $name }}
{{- end -}}
{{- end }}
