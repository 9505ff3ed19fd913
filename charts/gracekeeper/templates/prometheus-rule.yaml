{{- $rule := .Values.metrics.prometheusRule }}
{{- if $rule.enabled }}
{{- $name := include "gracekeeper.fullname" . }}
{{- $webhook := printf "namespace=%q,job=%q" .Release.Namespace $name }}
{{- $audit := printf "namespace=%q,job=%q" .Release.Namespace (include "gracekeeper.audit.fullname" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) ($rule.labels | default dict) (include "gracekeeper.labels" (list . "metrics") | fromYaml) | toYaml | nindent 4 }}
spec:
  groups:
    - name: {{ $name }}
      rules:
        - alert: GracekeeperDown
          expr: absent(up{ {{- $webhook -}} } == 1)
          for: 5m
          labels:
            severity: {{ ternary "critical" "warning" (eq .Values.webhook.failurePolicy "Fail") }}
          annotations:
            summary: No replica of the Gracekeeper webhook is up.
            description: {{ ternary "Workloads are being refused." "Pods are being created unchecked, and their hooks get no timeout." (eq .Values.webhook.failurePolicy "Fail") }}
        - alert: GracekeeperInternalErrors
          expr: sum(increase(gracekeeper_internal_errors_total{ {{- $webhook -}} }[15m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Gracekeeper failed on an object and let it through unchanged.
            description: The webhook's log names the object and the fault.
        - alert: GracekeeperHistoryUnreadable
          expr: sum(increase(gracekeeper_admission_history_lookups_total{ {{- $webhook -}} ,outcome="unreadable"}[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: Gracekeeper admitted an update with an error, since it could not tell whether that was a rollback.
            description: The webhook's log names the workload, and says why its revision history could not be read.
        - alert: GracekeeperSlow
          expr: histogram_quantile(0.99, sum by (le) (rate(gracekeeper_admission_duration_seconds_bucket{ {{- $webhook -}} }[5m]))) > 0.25
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Gracekeeper takes over 250 ms on one request in a hundred.
            description: Look for CPU throttling or a starved node, or add replicas.
        - alert: GracekeeperOutOfSync
          expr: sum by (source) (increase(gracekeeper_sync_failures_total{ {{- $webhook -}} }[5m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Gracekeeper keeps failing to sync its {{ "{{ $labels.source }}" }}.
            description: It answers from what it last saw. The webhook's log gives the cause.
        - alert: GracekeeperCertificateExpiring
          expr: min(gracekeeper_certificate_expiry_timestamp_seconds{ {{- $webhook -}} } > 0) - time() < {{ $rule.certificateExpiryDays }} * 86400
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Gracekeeper's certificate expires in {{ "{{ $value | humanizeDuration }}" }}.
            description: It should have been renewed by now. Once it expires, the API server cannot call the webhook.
        {{- if .Values.audit.enabled }}
        - alert: GracekeeperAuditFailing
          expr: absent(time() - gracekeeper_audit_last_success_timestamp_seconds{ {{- $audit -}} } < {{ $rule.auditStaleMinutes }} * 60)
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Gracekeeper's audit has not completed a scan.
            description: Reports and finding counts are stale. The audit's log gives the cause.
        - alert: GracekeeperPodsStuck
          expr: sum by (rule) (gracekeeper_audit_findings{ {{- $audit -}} ,rule=~"stuck-in-poststart|stuck-terminating",severity="error"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Pods of {{ "{{ $value }}" }} workloads are {{ "{{ $labels.rule }}" }}.
            description: Run gracekeeper audit -A for the pods, the cause and the next step.
        - alert: GracekeeperPodsNotInjected
          expr: sum(gracekeeper_audit_findings{ {{- $audit -}} ,rule="not-injected"}) > 0
          # Long enough for the rollout that follows an install or an opt-in.
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: Pods of {{ "{{ $value }}" }} workloads missed injection, so their hooks have no limit.
            description: Run gracekeeper audit -A for the workloads. Make sure that the webhook is up, then replace their pods.
        {{- if include "gracekeeper.runsWatcher" . }}
        - alert: GracekeeperPodsKilled
          # Here `namespace` is the killed pod's. The range keeps the alert up while the audit's own pod restarts.
          expr: time() - max by (namespace) (max_over_time(gracekeeper_last_kill_timestamp_seconds{job={{ include "gracekeeper.audit.fullname" . | quote }}}[1h])) < 3600
          labels:
            severity: warning
          annotations:
            summary: A pod in {{ "{{ $labels.namespace }}" }} was killed at the end of its grace period.
            description: Run gracekeeper stops -n {{ "{{ $labels.namespace }}" }} for the workload, and gracekeeper audit -n {{ "{{ $labels.namespace }}" }} for the fix.
        {{- end }}
        {{- end }}
{{- end }}
