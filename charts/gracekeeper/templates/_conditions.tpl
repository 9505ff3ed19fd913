{{/*
CEL for matchConditions. Each is true of a request that could matter. The mutating webhooks see objects before
validation, and an expression that fails counts as a failed call, so no field is read without has().
*/}}

{{/* The kubelet runs a static pod from its file, whatever becomes of the mirror pod. */}}
{{- define "gracekeeper.cel.notMirrorPod" -}}
!(request.kind.kind == 'Pod' && has(object.metadata.annotations)
  && 'kubernetes.io/config.mirror' in object.metadata.annotations)
{{- end }}

{{- define "gracekeeper.cel.hasHookOrDelay" -}}
(has(object.spec.containers) && object.spec.containers != null && object.spec.containers.exists(c, has(c.lifecycle)))
  || (has(object.spec.initContainers) && object.spec.initContainers.exists(c, has(c.lifecycle)))
  || (has(object.metadata.labels) && 'gracekeeper.dev/drain-delay' in object.metadata.labels)
{{- end }}

{{/*
Labels, annotations and finalizers change far more often than a pod's spec, and leave nothing to restore. A pod that was
only delayed has no volume of ours, and one that 0.1 injected has no record of its grace.
*/}}
{{- define "gracekeeper.cel.changesInjectedPod" -}}
((has(oldObject.spec.volumes) && oldObject.spec.volumes.exists(v, v.name == 'gracekeeper'))
  || (has(oldObject.metadata.annotations) && 'injected.gracekeeper.dev/grace' in oldObject.metadata.annotations))
  && object.spec != oldObject.spec
{{- end }}

{{/*
Takes the policy's exemptions. What Kubernetes' own controllers make from a template is never denied, and nobody sees
its warnings. Leaving it out also lets workloads heal while the webhook is down under failurePolicy: Fail.
*/}}
{{- define "gracekeeper.cel.notBuiltInController" -}}
{{- $users := list "system:kube-controller-manager" -}}
{{- range $kinds := include "gracekeeper.templatedKinds" . | fromYaml -}}
{{- range $account := $kinds -}}
{{- $users = append $users (printf "system:serviceaccount:kube-system:%s" $account) -}}
{{- end -}}
{{- end -}}
!(request.userInfo.username in {{ toJson $users }}
  {{- with .controllerUsers }}
  && request.userInfo.username in {{ toJson . }}
  {{- end }}
  && has(object.metadata.ownerReferences)
  && object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller))
{{- end }}

{{/* Takes the policy's exemptions. Leaving these users out lets a restore go on while the webhook is down. */}}
{{- define "gracekeeper.cel.notExempt" -}}
!(request.userInfo.username in {{ .users | default list | toJson }}
  || (has(request.userInfo.groups) && request.userInfo.groups.exists(g, g in {{ .groups | default list | toJson }})))
{{- end }}

{{/* Takes patterns of namespaces. The values' schema lets no character into them but * that is special in a regex. */}}
{{- define "gracekeeper.cel.notInNamespaces" -}}
!request.namespace.matches('^({{ join "|" . | replace "*" ".*" }})$')
{{- end }}

{{/* The removal of a finalizer from a workload that is being deleted. */}}
{{- define "gracekeeper.cel.notFinalizing" -}}
!(request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp) && object.spec == oldObject.spec)
{{- end }}
