{{- /*
This is a template, and not a file in crds/, because Helm installs those only once and never on upgrade. A definition
that another release has left is used as it is, since Helm would refuse to take it over.
*/}}
{{- $name := "stopreports.gracekeeper.dev" }}
{{- if include "gracekeeper.runsWatcher" . }}
{{- $present := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $holder := dig "metadata" "annotations" dict $present }}
{{- $isOurs := and (eq (get $holder "meta.helm.sh/release-name") .Release.Name) (eq (get $holder "meta.helm.sh/release-namespace") .Release.Namespace) }}
{{- if or (not $present) $isOurs }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $name }}
  labels:
    {{- include "gracekeeper.labels" (list . "audit") | nindent 4 }}
  annotations:
    # To remove the definition would remove every report, so it outlasts a rollback and an uninstall.
    helm.sh/resource-policy: keep
spec:
  {{- .Files.Get "files/stop-report-definition.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
