{{- if .Values.webhook.enabled }}
{{- /*
A webhook's two selectors must both match, so "the pod's label wins" takes two webhooks: one for pods that say enabled
or observe, and one for pods that say nothing, which follow their namespace. No pod matches both.
*/}}
{{- $key := "gracekeeper.dev/inject" }}
{{- $wanted := dict "key" $key "operator" "In" "values" (list "enabled" "observe") }}
{{- $notDisabled := dict "key" $key "operator" "NotIn" "values" (list "disabled") }}
{{- $silent := dict "key" $key "operator" "NotIn" "values" (list "enabled" "observe" "disabled") }}
{{- $everywhere := (include "gracekeeper.policy" . | fromYaml).injection.everywhere | default false }}
{{- $byPod := dict "objects" (list $wanted) "namespaces" list }}
{{- $byNamespace := dict "objects" (list $silent) "namespaces" (list (ternary $notDisabled $wanted $everywhere)) }}

{{- $inject := dict "operation" "CREATE" "conditions" (dict "not-mirror-pod" (include "gracekeeper.cel.notMirrorPod" .)) }}
{{- $webhooks := dict "pod.inject" (merge (dict) $byPod $inject) "namespace.inject" (merge (dict) $byNamespace $inject) }}

{{- /*
A drain delay is for pods with no hook too, and a condition cannot read a namespace's labels. So each webhook that skips
such pods leaves the namespaces that have a delay to a twin, which skips none.
*/}}
{{- if and .Values.webhook.skipPodsWithoutHooks (include "gracekeeper.hasMatchConditions" .) }}
{{- $delayed := dict "key" "gracekeeper.dev/drain-delay" "operator" "Exists" }}
{{- $notDelayed := dict "key" "gracekeeper.dev/drain-delay" "operator" "DoesNotExist" }}
{{- $conditions := merge (dict "has-hook-or-delay" (include "gracekeeper.cel.hasHookOrDelay" .)) $inject.conditions }}
{{- range $by := list "pod" "namespace" }}
{{- $skipping := get $webhooks (printf "%s.inject" $by) }}
{{- $_ := set $webhooks (printf "%s.delay" $by) (set (deepCopy $skipping) "namespaces" (append $skipping.namespaces $delayed)) }}
{{- $_ = set $skipping "namespaces" (append $skipping.namespaces $notDelayed) }}
{{- $_ = set $skipping "conditions" $conditions }}
{{- end }}
{{- end }}

{{- /*
An update never fails closed: that would hold back the removal of finalizers, and the API server itself refuses a change
to a hook. With matchConditions, an injected pod is known by what it was given, even after its label has been taken away.
*/}}
{{- $restore := dict "operation" "UPDATE" "failurePolicy" "Ignore" "conditions" (dict "changes-injected-pod" (include "gracekeeper.cel.changesInjectedPod" .)) }}
{{- if include "gracekeeper.hasMatchConditions" . }}
{{- $_ := set $webhooks "restore" $restore }}
{{- else }}
{{- $_ := set $webhooks "pod.restore" (merge (dict) $byPod $restore) }}
{{- $_ = set $webhooks "namespace.restore" (merge (dict) $byNamespace $restore) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "gracekeeper.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- range $name, $webhook := $webhooks }}
  - name: {{ $name }}.gracekeeper.dev
    {{- include "gracekeeper.webhook" (set (set $webhook "root" $) "path" "/mutate") | nindent 4 }}
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods]
        operations: [{{ $webhook.operation }}]
        scope: Namespaced
  {{- end }}
{{- end }}
