{{/*
Not empty if the watcher runs, which takes the audit's pod. `helm upgrade --reuse-values` from 0.1 brings no `watcher`
key, so the default is repeated here.
*/}}
{{- define "gracekeeper.runsWatcher" -}}
{{- if and .Values.audit.enabled (dig "enabled" true (.Values.watcher | default dict)) }}true{{ end -}}
{{- end }}

{{/* The name of both the Service that sidecars ask, and the Secret with the key that signs the answers. */}}
{{- define "gracekeeper.watcher.fullname" -}}
{{ include "gracekeeper.fullname" . }}-watcher
{{- end }}

{{- define "gracekeeper.watcher.port" -}}
{{ dig "port" 9470 (.Values.watcher | default dict) | int }}
{{- end }}
