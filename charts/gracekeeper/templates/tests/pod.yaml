{{- $name := include "gracekeeper.fullname" . }}
{{- $injection := (include "gracekeeper.policy" . | fromYaml).injection }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "test") | nindent 4 }}
  annotations:
    helm.sh/hook: test
    # A pod that failed stays, for its events and its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  # Turns an image that cannot be pulled into a failure.
  activeDeadlineSeconds: 180
  terminationGracePeriodSeconds: 1
  serviceAccountName: {{ $name }}
  {{- $pullSecrets := .Values.imagePullSecrets | default list }}
  {{- range $injection.imagePullSecrets }}
  {{- $pullSecrets = append $pullSecrets (dict "name" .) | uniq }}
  {{- end }}
  {{- $values := set (deepCopy .Values) "imagePullSecrets" $pullSecrets }}
  {{- include "gracekeeper.podSettings" (list (dict "Values" $values) $values) | nindent 2 }}
  containers:
    - name: wrapper
      image: {{ $injection.image | quote }}
      command: [/gracekeeper-hook, version]
      resources:
        requests: { cpu: 10m, memory: 32Mi }
        limits: { memory: 32Mi }
      {{- include "gracekeeper.containerSecurity" . | nindent 6 }}
    {{- if .Values.webhook.enabled }}
    - name: webhook
      {{- include "gracekeeper.serverImage" . | nindent 6 }}
      command:
        - node
        - --input-type=module
        - --eval
        - |
          {{- .Files.Get "files/helm-test.js" | trim | nindent 10 }}
      env:
        - { name: NAME, value: {{ $name | quote }} }
        - { name: NAMESPACE, value: {{ .Release.Namespace | quote }} }
        - { name: WRAPPER_IMAGE, value: {{ $injection.image | quote }} }
        {{- if include "gracekeeper.hasFixedCA" . }}
        - { name: FIXED_CA_BUNDLE, value: {{ .Values.certificates.secret.caBundle | b64enc | quote }} }
        {{- end }}
      resources:
        requests: { cpu: 10m, memory: 64Mi }
        limits: { memory: 128Mi }
      {{- include "gracekeeper.containerSecurity" . | nindent 6 }}
    {{- end }}
