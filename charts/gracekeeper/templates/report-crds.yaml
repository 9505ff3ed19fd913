{{- /*
Other tools write these reports too, and may bring or replace the definitions at any time. So each is a hook, which Helm
creates where it is missing and then forgets. From crds/, Helm 4 would overwrite another tool's definition.

`helm template`, and so Argo CD, cannot see the cluster. There each is a plain object, because Argo CD would delete a
hook, and every report with it, on each sync.
*/}}
{{- if .Values.audit.installReportCRD }}
{{- $seesCluster := lookup "v1" "Namespace" "" "kube-system" }}
{{- range $path, $_ := .Files.Glob "files/report-definitions/*.yaml" }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- if not (lookup $definition.apiVersion $definition.kind "" $definition.metadata.name) }}
{{- $annotations := dict "helm.sh/resource-policy" "keep" }}
{{- if $seesCluster }}
{{- $annotations = dict "helm.sh/hook" "pre-install,pre-upgrade" }}
{{- end }}
{{- $_ := set $definition.metadata "annotations" $annotations }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
{{- end }}
