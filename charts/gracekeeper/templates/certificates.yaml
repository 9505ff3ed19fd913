{{- $name := include "gracekeeper.fullname" . }}
{{- $certificates := .Values.certificates }}
{{- $certManager := eq $certificates.source "cert-manager" }}
{{- $privateCA := and $certManager (not $certificates.certManager.issuerRef) }}
{{- $secrets := ternary list (list (include "gracekeeper.tlsSecret" .)) (eq $certificates.source "secret") }}
{{- if $privateCA }}
{{- $secrets = append $secrets (printf "%s-ca" $name) }}
{{- end }}
{{- /*
The replicas or cert-manager fill these in. Helm makes them so that it also removes them, and with no data here, an
upgrade, a rollback or an Argo CD sync has nothing to blank.
*/}}
{{- range $secrets }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list $ "webhook") | nindent 4 }}
{{- end }}
{{- if $certManager }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "webhook") | nindent 4 }}
spec:
  secretName: {{ include "gracekeeper.tlsSecret" . }}
  dnsNames:
    - {{ $name }}.{{ .Release.Namespace }}.svc
  duration: {{ include "gracekeeper.duration" (list "certificates.lifetime, for cert-manager," $certificates.lifetime 3600 315360000) }}
  usages: [digital signature, server auth]
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef:
    {{- $certificates.certManager.issuerRef | default (dict "name" (printf "%s-ca" $name) "kind" "Issuer") | toYaml | nindent 4 }}
{{- if $privateCA }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "webhook") | nindent 4 }}
spec:
  ca:
    secretName: {{ $name }}-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "webhook") | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  # cert-manager does not reissue a certificate when its CA changes, so the CA keeps its key.
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Never }
  issuerRef:
    kind: Issuer
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gracekeeper.labels" (list . "webhook") | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
