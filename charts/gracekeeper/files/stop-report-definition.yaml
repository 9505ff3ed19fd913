# The spec of the StopReport CustomResourceDefinition. A test holds it to src/core/workload/stop-report.ts.
# Unknown fields are preserved, so that a rollback keeps what a later version has recorded.
group: gracekeeper.dev
scope: Namespaced
names:
  kind: StopReport
  listKind: StopReportList
  plural: stopreports
  singular: stopreport
versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
      - { name: Grace, type: string, jsonPath: .summary.grace }
      - { name: Slowest, type: string, jsonPath: .summary.slowest }
      - { name: Stops, type: integer, jsonPath: .summary.stops }
      - { name: Killed, type: integer, jsonPath: .summary.killed }
      - { name: Recent, type: string, jsonPath: .summary.recent }
      - { name: Last, type: date, jsonPath: .summary.lastStop }
      - { name: Kind, type: string, jsonPath: .workload.kind, priority: 1 }
      - { name: Workload, type: string, jsonPath: .workload.name, priority: 1 }
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        description: How the most recent pods of one workload stopped. Gracekeeper writes it, and it goes with its workload.
        required: [workload, stops]
        properties:
          workload:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            description: The top owner of the pods, such as a Deployment or a CronJob.
            required: [apiVersion, kind, name]
            properties:
              apiVersion: { type: string, maxLength: 253 }
              kind: { type: string, maxLength: 253 }
              name: { type: string, maxLength: 253 }
          summary:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            description: The columns that kubectl shows. They are worked out from the stops.
            properties:
              grace: { type: string, maxLength: 32, description: The grace period that the latest pod's author wrote. }
              slowest: { type: string, maxLength: 32 }
              stops: { type: integer }
              killed: { type: integer }
              recent:
                type: string
                maxLength: 20
                description: >-
                  One character for each stop, the oldest first. A bar is a clean stop, as high as its share of grace.
                  X is killed, x killed under a shortened grace, M out of memory, ! failed, H a failed preStop,
                  > later than its grace allows, and ? unknown.
              lastStop: { type: string, format: date-time }
          stops:
            type: array
            description: The most recent stops, the oldest first.
            maxItems: 20
            items:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [pod, uid, began, cause, graceSeconds, originalGraceSeconds, shortened, heldBy, containers]
              properties:
                pod: { type: string, maxLength: 253 }
                uid: { type: string, maxLength: 64 }
                began: { type: string, format: date-time }
                cause: { type: string, enum: [deleted, evicted, deadline] }
                graceSeconds:
                  type: number
                  nullable: true
                  description: The grace period that the pod was really given, or null where the cluster does not say.
                originalGraceSeconds:
                  type: number
                  description: The grace period that the pod's author wrote, without what injection added.
                shortened:
                  type: boolean
                  description: Whether the pod was not promised all of its grace period.
                heldBy:
                  type: string
                  nullable: true
                  maxLength: 63
                  description: The container that the pod waited for.
                containers:
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [name, digest, seconds, exitCode, outcome, hooks]
                    properties:
                      name: { type: string, maxLength: 63 }
                      digest:
                        type: string
                        maxLength: 16
                        description: A short digest of the container's hooks, command and arguments.
                      commandDigest:
                        type: string
                        maxLength: 16
                        description: The same of its command and arguments alone, where that is another.
                      signalAfter:
                        type: number
                        description: The least time for which its preStop visibly kept the stop signal back.
                      preStopFailed:
                        type: boolean
                        description: Whether its preStop failed, other than by ending with the app.
                      seconds:
                        type: number
                        nullable: true
                        description: The time from the beginning of the stop until the container ended.
                      exitCode: { type: integer, nullable: true }
                      outcome: { type: string, enum: [killed, out-of-memory, failed, unknown, clean] }
                      sigterm:
                        type: string
                        enum: [handled, unhandled]
                        description: What the injected sidecar saw of PID 1. Only unhandled is proof.
                      hooks:
                        type: array
                        maxItems: 2
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required: [hook, seconds, outcome]
                          properties:
                            hook: { type: string, enum: [postStart, preStop] }
                            seconds: { type: number }
                            kills: { type: integer, description: How often the default timeout has killed the hook. }
                            outcome:
                              type: string
                              enum: [succeeded, failed, timed-out, released, running, interrupted]
                notRunning:
                  type: array
                  description: The containers that had nothing to stop.
                  maxItems: 16
                  items: { type: string, maxLength: 63 }
