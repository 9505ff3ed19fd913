{{- if .Values.audit.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "gracekeeper.audit.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "audit") | nindent 4 }}
  annotations:
    gracekeeper.dev/ignore: no-drain-delay
    gracekeeper.dev/ignore-reason: A sidecar that gets no answer asks again a second later.
spec:
  replicas: {{ .Values.audit.replicas | default 2 }}
  # An old pod stops only once a new one sees every stop.
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "gracekeeper.selectorLabels" (list . "audit") | nindent 6 }}
  template:
    metadata:
      {{- include "gracekeeper.podMetadata" (list . "audit" .Values.audit) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "gracekeeper.audit.fullname" . }}
      enableServiceLinks: false
      {{- include "gracekeeper.podSettings" (list . .Values.audit) | nindent 6 }}
      affinity:
        {{- include "gracekeeper.affinity" (list . "audit" .Values.audit) | nindent 8 }}
      topologySpreadConstraints:
        {{- include "gracekeeper.spread" (list . "audit") | nindent 8 }}
      containers:
        - name: audit
          {{- include "gracekeeper.serverImage" . | nindent 10 }}
          args:
            - audit
            - -A
            {{- if .Values.audit.publish }}
            - --publish
            {{- end }}
            {{- if include "gracekeeper.runsWatcher" . }}
            - --record-stops
            - --watcher-port={{ include "gracekeeper.watcher.port" . }}
            - --watcher-secret={{ include "gracekeeper.watcher.fullname" . }}
            {{- end }}
            - --interval={{ include "gracekeeper.duration" (list "audit.interval" .Values.audit.interval 1 604800) }}
            - --lease={{ include "gracekeeper.audit.fullname" . }}
            - --metrics-port={{ .Values.metrics.port }}
            - --policy=/etc/gracekeeper/policy/policy.yaml
            - --facts={{ include "gracekeeper.facts" (list . "audit") }}
            - --webhook-excludes={{ include "gracekeeper.excludedNamespaces" . | fromJsonArray | join "," }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
              protocol: TCP
            {{- if include "gracekeeper.runsWatcher" . }}
            - name: watcher
              containerPort: {{ include "gracekeeper.watcher.port" . }}
              protocol: TCP
            {{- end }}
          readinessProbe:
            httpGet: { port: metrics, path: /readyz }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { port: metrics, path: /metrics }
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            {{- toYaml .Values.audit.resources | nindent 12 }}
          {{- include "gracekeeper.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - name: policy
              mountPath: /etc/gracekeeper/policy
              readOnly: true
      volumes:
        {{- include "gracekeeper.policyVolume" . | nindent 8 }}
{{- end }}
