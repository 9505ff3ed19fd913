{{- $name := include "gracekeeper.fullname" . }}
{{- $webhook := .Values.webhook }}
{{- $selfIssued := eq .Values.certificates.source "self-issued" }}
{{- $fixedCA := include "gracekeeper.hasFixedCA" . }}
{{- if and $webhook.hostNetwork (eq (int $webhook.port) 10250) }}
{{- fail "webhook.port: the kubelet listens on 10250, so choose another port for webhook.hostNetwork" }}
{{- end }}
{{- if and (eq (int $webhook.port) 10250) (include "gracekeeper.isOnFargate" .) }}
{{- fail "webhook.port: on EKS Fargate the kubelet listens on 10250 of the pod's own address, so choose another port, such as 10260" }}
{{- end }}
{{- if eq (int $webhook.port) (int .Values.metrics.port) }}
{{- fail "webhook.port and metrics.port must differ" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "webhook") | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- if $webhook.hostNetwork }}
      # A new pod needs the ports that an old one holds, and there may be no spare node.
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 100%
      maxUnavailable: 0
      {{- end }}
  selector:
    matchLabels:
      {{- include "gracekeeper.selectorLabels" (list . "webhook") | nindent 6 }}
  template:
    metadata:
      {{- include "gracekeeper.podMetadata" (list . "webhook" .Values) | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ .Values.priorityClassName | default $name | quote }}
      enableServiceLinks: false
      {{- if $webhook.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- include "gracekeeper.podSettings" (list . .Values) | nindent 6 }}
      affinity:
        {{- include "gracekeeper.affinity" (list . "webhook" .Values) | nindent 8 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- include "gracekeeper.spread" (list . "webhook") | nindent 8 }}
        {{- end }}
      containers:
        - name: webhook
          {{- include "gracekeeper.serverImage" . | nindent 10 }}
          args:
            - serve
            - --port={{ $webhook.port }}
            - --metrics-port={{ .Values.metrics.port }}
            - --policy=/etc/gracekeeper/policy/policy.yaml
            - --facts={{ include "gracekeeper.facts" (list . "webhook") }}
            {{- if include "gracekeeper.runsWatcher" . }}
            - --watcher={{ include "gracekeeper.watcher.fullname" . }}
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            {{- /* This is the default in a pod. Written out, it shows the audit that this server has its drain delay. */}}
            - --shutdown-delay=5s
            {{- if $selfIssued }}
            - --tls-secret={{ include "gracekeeper.tlsSecret" . }}
            - --service={{ $name }}
            - --namespace={{ .Release.Namespace }}
            - --certificate-lifetime={{ include "gracekeeper.duration" (list "certificates.lifetime" .Values.certificates.lifetime 10 315360000) }}
            {{- else }}
            - --tls-cert=/etc/gracekeeper/tls/tls.crt
            - --tls-key=/etc/gracekeeper/tls/tls.key
            {{- if not $fixedCA }}
            - --tls-ca=/etc/gracekeeper/tls/ca.crt
            {{- end }}
            {{- end }}
            {{- if not $fixedCA }}
            - --webhook-configuration={{ $name }}
            {{- end }}
          ports:
            - name: https
              containerPort: {{ $webhook.port }}
              protocol: TCP
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
              protocol: TCP
          startupProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 90
          readinessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /readyz }
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          {{- include "gracekeeper.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - name: policy
              mountPath: /etc/gracekeeper/policy
              readOnly: true
            {{- if not $selfIssued }}
            - name: tls
              mountPath: /etc/gracekeeper/tls
              readOnly: true
            {{- end }}
      volumes:
        {{- include "gracekeeper.policyVolume" . | nindent 8 }}
        {{- if not $selfIssued }}
        - name: tls
          secret:
            secretName: {{ include "gracekeeper.tlsSecret" . | quote }}
            # With the keys named, the kubelet holds the pod back until they are there, and says which is missing.
            items:
              - { key: tls.crt, path: tls.crt }
              - { key: tls.key, path: tls.key }
              {{- if not $fixedCA }}
              - { key: ca.crt, path: ca.crt }
              {{- end }}
        {{- end }}
