{{- define "gracekeeper.excludedNamespaces" -}}
{{ append (.Values.webhook.excludedNamespaces | default list) .Release.Namespace | uniq | sortAlpha | toJson }}
{{- end }}

{{/*
The policy that the pods run with: the user's, plus the platform, the delivery, the image and whether there
is a watcher, which only the chart knows.
*/}}
{{- define "gracekeeper.policy" -}}
{{- $policy := deepCopy (.Values.policy | default dict) -}}
{{- if and (not $policy.provider) (.Capabilities.APIVersions.Has "security.openshift.io/v1") -}}
{{- $_ := set $policy "provider" "openshift" -}}
{{- end -}}
{{- $injection := $policy.injection | default dict -}}
{{- $hasSidecars := semverCompare ">=1.29.0-0" .Capabilities.KubeVersion.Version -}}
{{- if and (eq ($injection.delivery | default "") "sidecar") (not $hasSidecars) -}}
{{- fail (printf "policy.injection.delivery: sidecar needs Kubernetes 1.29, and this is %s. Use init." .Capabilities.KubeVersion.Version) -}}
{{- end -}}
{{- /* A kubelet may be three versions behind the API server, and one before 1.29 cannot start a pod with a sidecar. */ -}}
{{- if and $hasSidecars (not $injection.delivery) (semverCompare "<1.32.0-0" .Capabilities.KubeVersion.Version) -}}
{{- range (lookup "v1" "Node" "" "").items -}}
{{- if regexMatch "^v1\\.2[0-8]\\." (dig "status" "nodeInfo" "kubeletVersion" "" .) }}{{ $hasSidecars = false }}{{ end -}}
{{- end -}}
{{- end -}}
{{- $_ := set $injection "delivery" ($injection.delivery | default (ternary "sidecar" "init" $hasSidecars)) -}}
{{- $_ = set $injection "image" ($injection.image | default (include "gracekeeper.image" (list . .Values.wrapperImage))) -}}
{{- if regexMatch ":v?0\\.1(\\.[0-9]+)?(-[\\w.-]+)?(@.*)?$" $injection.image -}}
{{- fail (printf "%s is the wrapper of 0.1, which cannot run the hooks that this version injects. Remove wrapperImage.tag and policy.injection.image, or name the wrapper of %s there." $injection.image .Chart.AppVersion) -}}
{{- end -}}
{{- if not (include "gracekeeper.runsWatcher" .) -}}
{{- $_ = set $injection "askWatcher" false -}}
{{- end -}}
{{- $_ = set $policy "injection" $injection -}}
{{ toYaml $policy }}
{{- end }}

{{/*
The policy travels in the pod template, not in a ConfigMap. A change therefore rolls the pods, and when a new policy
is refused, the old pods keep theirs even if they restart.
*/}}
{{- define "gracekeeper.policyAnnotation" -}}
gracekeeper-policy: |
  {{- include "gracekeeper.policy" . | nindent 2 }}
{{- end }}

{{- define "gracekeeper.policyVolume" -}}
- name: policy
  downwardAPI:
    items:
      - path: policy.yaml
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.annotations['gracekeeper-policy']
{{- end }}
