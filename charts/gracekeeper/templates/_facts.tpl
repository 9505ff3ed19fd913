{{/*
The facts that are read from the cluster, as the value of --facts. `helm upgrade --reuse-values` from 0.1 brings no
`facts` key, so the defaults are repeated here.
*/}}
{{- define "gracekeeper.facts" -}}
{{- $facts := .Values.facts | default dict -}}
{{- $services := ternary "services" "" (dig "services" true $facts) -}}
{{- $configMaps := ternary "configMaps" "" (dig "configMaps" false $facts) -}}
{{- list $services $configMaps | compact | join "," | default "none" -}}
{{- end }}

{{/* The RBAC rules for those facts. It takes the chart's context, and the verbs with which Services are read. */}}
{{- define "gracekeeper.factRules" -}}
{{- $facts := include "gracekeeper.facts" (first .) | splitList "," -}}
{{- if has "services" $facts }}
# What sends requests to a workload's pods.
- apiGroups: ['']
  resources: [services]
  verbs: [{{ last . }}]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [{{ last . }}]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, grpcroutes, tlsroutes, tcproutes]
  verbs: [{{ last . }}]
- apiGroups: [networking.istio.io]
  resources: [virtualservices]
  verbs: [{{ last . }}]
- apiGroups: [route.openshift.io]
  resources: [routes]
  verbs: [{{ last . }}]
{{- end }}
{{- if has "configMaps" $facts }}
# The scripts and settings that a pod template names. Each is got by its name.
- apiGroups: ['']
  resources: [configmaps]
  verbs: [get]
{{- end }}
{{- end }}
