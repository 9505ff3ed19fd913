{{- define "container" -}}
- name: app
  image: {{ .Values.image }}
  imagePullPolicy: Never
  command: [sh, -c, 'trap exit TERM; sleep 3600 & wait']
  lifecycle:
    preStop:
      exec:
        command: [sleep, '3']
{{- end }}

{{- range $kind := list "Deployment" "StatefulSet" "DaemonSet" }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: shop
spec:
  {{- if eq $kind "StatefulSet" }}
  serviceName: shop
  replicas: 0
  {{- end }}
  selector:
    matchLabels: { kind: {{ $kind }} }
  template:
    metadata:
      labels: { kind: {{ $kind }} }
    spec:
      {{- if eq $kind "DaemonSet" }}
      nodeSelector: { example.com/pool: empty }
      {{- end }}
      terminationGracePeriodSeconds: {{ $.Values.grace }}
      containers:
        {{- include "container" $ | nindent 8 }}
{{- end }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: shop
spec:
  schedule: '@yearly'
  suspend: true
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: {{ .Values.cronJobGrace }}
          containers:
            {{- include "container" . | nindent 12 }}
