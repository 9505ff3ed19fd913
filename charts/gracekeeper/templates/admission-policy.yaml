{{- /*
RBAC cannot limit a patch to one field. Without this policy, whoever stole the webhook's token could add a rule to its
configurations, and have every Secret sent to an address of their own.
*/}}
{{- if and (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) (not (include "gracekeeper.hasFixedCA" .)) }}
{{- $name := include "gracekeeper.fullname" . }}
{{- $labels := include "gracekeeper.labels" (list . "webhook") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [{{ $name }}]
        operations: [UPDATE]
        scope: Cluster
      {{- if eq .Values.certificates.source "self-issued" }}
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [secrets]
        resourceNames: [{{ include "gracekeeper.tlsSecret" . }}]
        operations: [CREATE]
        scope: Namespaced
      {{- end }}
  matchConditions:
    - name: by-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  # Objects are compared key by key, so that fields of a later Kubernetes are held too.
  variables:
    - name: isSecret
      expression: request.resource.resource == 'secrets'
    - name: bothWays
      expression: '[[dyn(object), dyn(oldObject)], [dyn(oldObject), dyn(object)]]'
  validations:
    # Kubernetes fills a Secret of that type with the token of any account in the namespace.
    - message: Gracekeeper's webhook may not ask for a service account's token.
      reason: Forbidden
      expression: "!variables.isSecret || dyn(object).type != 'kubernetes.io/service-account-token'"
    - message: Gracekeeper's webhook may change only caBundle.
      reason: Forbidden
      expression: >-
        variables.isSecret || variables.bothWays.all(pair,
          pair[0].metadata.all(key, key in ['generation', 'managedFields', 'resourceVersion'] ||
            key in pair[1].metadata && pair[0].metadata[key] == pair[1].metadata[key]) &&
          pair[0].webhooks.map(a, a.name) == pair[1].webhooks.map(b, b.name) &&
          pair[0].webhooks.all(a, pair[1].webhooks.exists(b, a.name == b.name &&
            a.all(key, key == 'clientConfig' || key in b && a[key] == b[key]) &&
            a.clientConfig.all(key, key == 'caBundle' ||
              key in b.clientConfig && a.clientConfig[key] == b.clientConfig[key]))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
