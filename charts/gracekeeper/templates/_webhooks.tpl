{{- define "gracekeeper.webhookMetadata" -}}
name: {{ include "gracekeeper.fullname" . }}
labels:
  {{- include "gracekeeper.labels" (list . "webhook") | nindent 2 }}
annotations:
  {{- merge (dict) (.Values.webhook.annotations | default dict) (dict (include "gracekeeper.aks.annotation" .) "true") | toYaml | nindent 2 }}
{{- end }}

{{/* Not empty when the cluster has matchConditions. */}}
{{- define "gracekeeper.hasMatchConditions" -}}
{{- if semverCompare ">=1.28.0-0" .Capabilities.KubeVersion.Version }}true{{ end -}}
{{- end }}

{{/* Takes (list selector expressions), and gives the selector with the expressions added. */}}
{{- define "gracekeeper.narrowSelector" -}}
{{- $selector := deepCopy (index . 0 | default dict) -}}
{{- with concat (index . 1) ($selector.matchExpressions | default list) -}}
{{- $_ := set $selector "matchExpressions" . -}}
{{- end -}}
{{ toYaml $selector }}
{{- end }}

{{/*
The fields that every webhook has. Takes a dict of root and path, and optionally failurePolicy, namespaces and objects
(selector expressions) and conditions (CEL by name).

Fields that the API server would default are written out, and caBundle, which the pods write, is left out. Helm and
Argo CD then see no difference to undo.
*/}}
{{- define "gracekeeper.webhook" -}}
{{- $root := .root -}}
{{- $webhook := $root.Values.webhook -}}
{{- $excluded := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (include "gracekeeper.excludedNamespaces" $root | fromJsonArray) -}}
{{- $namespaces := concat (list $excluded) (.namespaces | default list) (include "gracekeeper.aks.exclusions" $root | fromJsonArray) -}}
admissionReviewVersions: [v1]
sideEffects: None
matchPolicy: Equivalent
failurePolicy: {{ .failurePolicy | default $webhook.failurePolicy }}
timeoutSeconds: {{ $webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "gracekeeper.fullname" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    path: {{ .path }}
    port: 443
  {{- if include "gracekeeper.hasFixedCA" $root }}
  caBundle: {{ $root.Values.certificates.secret.caBundle | b64enc }}
  {{- end }}
namespaceSelector:
  {{- include "gracekeeper.narrowSelector" (list $webhook.namespaceSelector $namespaces) | nindent 2 }}
objectSelector:
  {{- include "gracekeeper.narrowSelector" (list $webhook.objectSelector (.objects | default list)) | nindent 2 }}
{{- if include "gracekeeper.hasMatchConditions" $root }}
matchConditions:
  {{- range $name, $expression := .conditions }}
  - name: {{ $name }}
    expression: {{ regexReplaceAll "\\s*\\n\\s*" $expression " " | trim | quote }}
  {{- end }}
  {{- range $webhook.matchConditions }}
  - name: {{ .name | quote }}
    expression: {{ .expression | quote }}
  {{- end }}
{{- else if $webhook.matchConditions }}
{{- fail (printf "webhook.matchConditions needs Kubernetes 1.28, and this is %s" $root.Capabilities.KubeVersion.Version) }}
{{- end }}
{{- end }}

{{/* Not empty when the user gave the CA, so that Helm writes caBundle and the pods leave it alone. */}}
{{- define "gracekeeper.hasFixedCA" -}}
{{- if and (eq .Values.certificates.source "secret") .Values.certificates.secret.caBundle }}true{{ end -}}
{{- end }}
