{{- if .Values.webhook.enabled }}
{{- include "gracekeeper.aks.refuseConflict" . }}
{{- $exemptions := (include "gracekeeper.policy" . | fromYaml).exemptions | default dict }}
{{- $conditions := dict
  "not-mirror-pod" (include "gracekeeper.cel.notMirrorPod" .)
  "not-built-in-controller" (include "gracekeeper.cel.notBuiltInController" $exemptions)
  "not-finalizing" (include "gracekeeper.cel.notFinalizing" .) }}
{{- if or $exemptions.users $exemptions.groups }}
{{- $_ := set $conditions "not-exempt" (include "gracekeeper.cel.notExempt" $exemptions) }}
{{- end }}
{{- /* A selector cannot hold a pattern. Without matchConditions, the webhook is asked and lets the request pass. */}}
{{- $names := list }}
{{- $patterns := list }}
{{- range $exemptions.namespaces }}
{{- if contains "*" . }}{{ $patterns = append $patterns . }}{{ else }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- with $patterns }}
{{- $_ := set $conditions "not-exempt-namespace" (include "gracekeeper.cel.notInNamespaces" .) }}
{{- end }}
{{- $namespaces := list }}
{{- with $names }}
{{- $namespaces = list (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" .) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "gracekeeper.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: validate.gracekeeper.dev
    {{- include "gracekeeper.webhook" (dict "root" . "path" "/validate" "namespaces" $namespaces "conditions" $conditions) | nindent 4 }}
    rules:
      # An update of a Pod always passes, so it is never sent.
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
      {{- range $group, $kinds := include "gracekeeper.templatedKinds" . | fromYaml }}
      - apiGroups: [{{ quote $group }}]
        apiVersions: [v1]
        resources: [{{ keys $kinds | sortAlpha | join ", " }}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- end }}
{{- end }}
