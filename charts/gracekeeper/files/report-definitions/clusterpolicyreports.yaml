# Gracekeeper writes none of these. Readers of policy reports expect the group to have both kinds.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpolicyreports.wgpolicyk8s.io
spec:
  group: wgpolicyk8s.io
  scope: Cluster
  names:
    kind: ClusterPolicyReport
    listKind: ClusterPolicyReportList
    plural: clusterpolicyreports
    singular: clusterpolicyreport
    shortNames: [cpolr]
  versions:
    - name: v1alpha2
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Kind, type: string, jsonPath: .scope.kind }
        - { name: Name, type: string, jsonPath: .scope.name }
        - { name: Pass, type: integer, jsonPath: .summary.pass }
        - { name: Fail, type: integer, jsonPath: .summary.fail }
        - { name: Warn, type: integer, jsonPath: .summary.warn }
        - { name: Error, type: integer, jsonPath: .summary.error }
        - { name: Skip, type: integer, jsonPath: .summary.skip }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: What policies found in the objects of one scope.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            scope: &reference
              description: A reference to one object.
              type: object
              properties:
                apiVersion: { type: string }
                kind: { type: string }
                namespace: { type: string }
                name: { type: string }
                uid: { type: string }
                resourceVersion: { type: string }
                fieldPath: { type: string }
            scopeSelector: &selector
              description: A label selector.
              type: object
              properties:
                matchLabels:
                  type: object
                  additionalProperties: { type: string }
                matchExpressions:
                  type: array
                  items:
                    type: object
                    required: [key, operator]
                    properties:
                      key: { type: string }
                      operator: { type: string }
                      values:
                        type: array
                        items: { type: string }
            summary:
              description: How many results there are of each outcome.
              type: object
              properties:
                pass: { type: integer }
                fail: { type: integer }
                warn: { type: integer }
                error: { type: integer }
                skip: { type: integer }
            results:
              type: array
              items:
                type: object
                required: [policy]
                properties:
                  source: { type: string }
                  policy: { type: string }
                  rule: { type: string }
                  category: { type: string }
                  message: { type: string }
                  scored: { type: boolean }
                  result:
                    type: string
                    enum: [pass, fail, warn, error, skip]
                  severity:
                    type: string
                    enum: [critical, high, medium, low, info]
                  timestamp:
                    type: object
                    required: [seconds, nanos]
                    properties:
                      seconds: { type: integer, format: int64 }
                      nanos: { type: integer, format: int32 }
                  resources:
                    type: array
                    items: *reference
                  resourceSelector: *selector
                  properties:
                    type: object
                    additionalProperties: { type: string }
