{{/*
AKS has an "admissions enforcer", which adds to every webhook's namespaceSelector. Helm 4 then fails on that field, halfway
through an upgrade, and Argo CD sees a difference that never goes. The chart turns it off and does its work instead.
*/}}
{{- define "gracekeeper.aks.annotation" -}}admissions.enforcer/disabled{{- end }}

{{/* The selector expressions, as a JSON list, that keep AKS's own namespaces from the webhook. Elsewhere there are none. */}}
{{- define "gracekeeper.aks.exclusions" -}}
{{- $managedBy := "kubernetes.azure.com/managedby" -}}
{{- $provider := get (.Values.policy | default dict) "provider" | toString -}}
{{- $system := lookup "v1" "Namespace" "" "kube-system" -}}
{{- $expressions := list -}}
{{- if or (eq $provider "aks") (eq (dig "metadata" "labels" $managedBy "" $system) "aks") -}}
{{- range $key, $value := dict "control-plane" "true" $managedBy "aks" -}}
{{- $expressions = append $expressions (dict "key" $key "operator" "NotIn" "values" (list $value)) -}}
{{- end -}}
{{- end -}}
{{ toJson $expressions }}
{{- end }}

{{/*
Stops Helm before it changes anything if the enforcer already owns a field that Helm applies server-side, as it does under
the chart of 0.1. --force-conflicts is no cure: the enforcer would go on sharing each selector that keeps its value.
*/}}
{{- define "gracekeeper.aks.refuseConflict" -}}
{{- $name := include "gracekeeper.fullname" . -}}
{{- $annotation := include "gracekeeper.aks.annotation" . -}}
{{- $commands := list -}}
{{- range $kind := list "ValidatingWebhookConfiguration" "MutatingWebhookConfiguration" -}}
{{- $entry := "" -}}
{{- $isServerSide := false -}}
{{- range $index, $writer := lookup "admissionregistration.k8s.io/v1" $kind "" $name | dig "metadata" "managedFields" list -}}
{{- if eq .manager "admissionsenforcer" }}{{ $entry = printf "/metadata/managedFields/%d" $index }}{{ end -}}
{{- if and (eq .manager "helm") (eq .operation "Apply") }}{{ $isServerSide = true }}{{ end -}}
{{- end -}}
{{- if and $entry $isServerSide -}}
{{- $patch := list
  (dict "op" "test" "path" (printf "%s/manager" $entry) "value" "admissionsenforcer")
  (dict "op" "remove" "path" $entry)
  (dict "op" "add" "path" (printf "/metadata/annotations/%s" (replace "/" "~1" $annotation)) "value" "true") -}}
{{- $commands = append $commands (printf "kubectl patch %s %s --type=json --patch '%s'" (lower $kind) $name (toJson $patch)) -}}
{{- end -}}
{{- end -}}
{{- if and $commands (ne (get (.Values.webhook.annotations | default dict) $annotation | toString) "false") -}}
{{- $reason := "AKS has taken over the webhooks' namespaceSelector, so this upgrade would fail halfway. Nothing was changed." -}}
{{- fail (printf "%s Hand the field back to Helm, and then repeat the upgrade:\n\n%s" $reason (join "\n" $commands)) -}}
{{- end -}}
{{- end }}

{{/* Not empty if the webhook's pods can only run on EKS Fargate: they ask for it, or a new install finds no other node. */}}
{{- define "gracekeeper.isOnFargate" -}}
{{- $key := "eks.amazonaws.com/compute-type" -}}
{{- $isOnFargate := eq (get (.Values.nodeSelector | default dict) $key | toString) "fargate" -}}
{{- if and .Release.IsInstall (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "0500-amazon-eks-fargate-mutation.amazonaws.com") -}}
{{- $types := list -}}
{{- range (lookup "v1" "Node" "" "").items }}{{ $types = append $types (dig "metadata" "labels" $key "" .) }}{{ end -}}
{{- $isOnFargate = or $isOnFargate (not (without $types "fargate")) -}}
{{- end -}}
{{- if $isOnFargate }}true{{ end -}}
{{- end }}
