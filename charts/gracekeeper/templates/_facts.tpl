{{/*
The facts that a component reads from the cluster, as the value of --facts. It takes the chart's context and the
component. `helm upgrade --reuse-values` from 0.1 brings no `facts` key, so the defaults are repeated here.

Whoever can call the webhook could learn what a ConfigMap holds, so it reads them only behind a NetworkPolicy.
*/}}
{{- define "gracekeeper.facts" -}}
{{- $values := (first .).Values -}}
{{- $facts := $values.facts | default dict -}}
{{- $isGuarded := and $values.networkPolicy.enabled $values.networkPolicy.webhookFrom (not $values.webhook.hostNetwork) -}}
{{- $mayRead := and (dig "configMaps" false $facts) (or (ne (last .) "webhook") $isGuarded) -}}
{{- $services := ternary "services" "" (dig "services" true $facts) -}}
{{- list $services (ternary "" "configMaps" (empty $mayRead)) | compact | join "," | default "none" -}}
{{- end }}

{{/* The RBAC rules for those facts. It takes the same. */}}
{{- define "gracekeeper.factRules" -}}
{{- $facts := include "gracekeeper.facts" . | splitList "," -}}
{{- $verbs := ternary "list, watch" "list" (eq (last .) "webhook") -}}
{{- if has "services" $facts }}
# What sends requests to a workload's pods.
- apiGroups: ['']
  resources: [services]
  verbs: [{{ $verbs }}]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [{{ $verbs }}]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, grpcroutes, tlsroutes, tcproutes]
  verbs: [{{ $verbs }}]
- apiGroups: [networking.istio.io]
  resources: [virtualservices]
  verbs: [{{ $verbs }}]
- apiGroups: [route.openshift.io]
  resources: [routes]
  verbs: [{{ $verbs }}]
{{- end }}
{{- if has "configMaps" $facts }}
# The scripts and settings that a pod template names. Each is got by its name.
- apiGroups: ['']
  resources: [configmaps]
  verbs: [get]
{{- end }}
{{- end }}
