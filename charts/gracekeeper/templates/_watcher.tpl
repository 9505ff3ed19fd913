{{/*
Not empty if the watcher runs, which takes the audit's pod. `helm upgrade --reuse-values` from 0.1 brings no `watcher`
key, so the default is repeated here.
*/}}
{{- define "gracekeeper.runsWatcher" -}}
{{- if and .Values.audit.enabled (dig "enabled" true (.Values.watcher | default dict)) }}true{{ end -}}
{{- end }}
