apiVersion: v1
kind: Pod
metadata:
  name: annotated-limits
  annotations:
    gracekeeper.dev/poststart-timeout: 90s
    gracekeeper.dev/prestop-timeout: 40s
    gracekeeper.dev/poststart-on-timeout: detach
    gracekeeper.dev/hook-output: all
    injected.gracekeeper.dev/grace: '{"original":60,"reserve":0,"delay":0}'
spec:
  terminationGracePeriodSeconds: 60
  containers:
    - name: exec
      image: registry.example/broker:3
      lifecycle:
        postStart: {exec: {command: [/.gracekeeper/gracekeeper-hook, run, --hook, postStart, --timeout, 90s, --on-timeout, detach, --container, exec, --output, all, --, sh, -c, 'until brokerctl status; do sleep 2; done']}}
        preStop: {exec: {command: [/.gracekeeper/gracekeeper-hook, run, --hook, preStop, --timeout, 40s, --on-timeout, detach, --container, exec, --output, all, --, brokerctl, drain]}}
      volumeMounts:
        - name: gracekeeper
          mountPath: /.gracekeeper
          readOnly: true
    - name: http
      image: registry.example/web:4
      ports: [{name: admin, containerPort: 8080}]
      lifecycle:
        preStop:
          exec:
            command:
              - /.gracekeeper/gracekeeper-hook
              - run
              - --hook
              - preStop
              - --timeout
              - 40s
              - --on-timeout
              - detach
              - --container
              - http
              - --output
              - all
              - --
              - /.gracekeeper/gracekeeper-hook
              - http-get
              - --port
              - '8080'
              - '{"port":8080,"path":"/drain?wait=true","scheme":"HTTPS","httpHeaders":[{"name":"X-Reason","value":"stop"}]}'
      volumeMounts:
        - name: gracekeeper
          mountPath: /.gracekeeper
          readOnly: true
    - name: sleep
      image: registry.example/proxy:1
      lifecycle:
        preStop: {exec: {command: [/.gracekeeper/gracekeeper-hook, run, --hook, preStop, --timeout, 40s, --on-timeout, detach, --container, sleep, --output, all, --, /.gracekeeper/gracekeeper-hook, sleep, '50']}}
      volumeMounts:
        - name: gracekeeper
          mountPath: /.gracekeeper
          readOnly: true
  volumes:
    - name: gracekeeper
      emptyDir:
        medium: Memory
        sizeLimit: 16Mi
  initContainers:
    - name: gracekeeper
      image: localhost/gracekeeper-hook:0.2.0
      imagePullPolicy: IfNotPresent
      command:
        - /gracekeeper-hook
        - install
      resources: {}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
            - ALL
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      volumeMounts:
        - name: gracekeeper
          mountPath: /.gracekeeper
        - name: gracekeeper
          mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          readOnly: true
---
apiVersion: v1
kind: Pod
metadata:
  name: default-limits
  annotations:
    injected.gracekeeper.dev/grace: '{"original":60,"reserve":10,"delay":0}'
spec:
  terminationGracePeriodSeconds: 70
  containers:
    - name: exec
      image: registry.example/broker:3
      lifecycle:
        postStart: {exec: {command: [/.gracekeeper/gracekeeper-hook, run, --hook, postStart, --timeout, 300s, --on-timeout, kill, --container, exec, --, sh, -c, 'until brokerctl status; do sleep 2; done']}}
        preStop: {exec: {command: [/.gracekeeper/gracekeeper-hook, run, --hook, preStop, --timeout, 60s, --on-timeout, detach, --container, exec, --, brokerctl, drain]}}
      volumeMounts:
        - name: gracekeeper
          mountPath: /.gracekeeper
          readOnly: true
    - name: http
      image: registry.example/web:4
      ports: [{name: admin, containerPort: 8080}]
      lifecycle:
        preStop:
          httpGet: {port: 8080, path: '/drain?wait=true', scheme: HTTPS, httpHeaders: [{name: X-Reason, value: stop}]}
    - name: sleep
      image: registry.example/proxy:1
      lifecycle:
        preStop: {sleep: {seconds: 50}}
  volumes:
    - name: gracekeeper
      emptyDir:
        medium: Memory
        sizeLimit: 16Mi
  initContainers:
    - name: gracekeeper
      image: localhost/gracekeeper-hook:0.2.0
      imagePullPolicy: IfNotPresent
      command:
        - /gracekeeper-hook
        - install
      resources: {}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
            - ALL
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      volumeMounts:
        - name: gracekeeper
          mountPath: /.gracekeeper
        - name: gracekeeper
          mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          readOnly: true
---
apiVersion: v1
kind: Pod
metadata:
  name: drain-delay
  labels: {gracekeeper.dev/drain-delay: 7s}
  annotations:
    injected.gracekeeper.dev/grace: '{"original":30,"reserve":5,"delay":7}'
spec:
  containers:
    - name: web
      image: registry.example/web:4
      ports: [{containerPort: 8080}]
      lifecycle:
        postStart: {exec: {command: [/.gracekeeper/gracekeeper-hook, run, --hook, postStart, --timeout, 300s, --on-timeout, kill, --container, web, --, /app/warm]}}
        preStop: {exec: {command: [/.gracekeeper/gracekeeper-hook, run, --hook, preStop, --timeout, 30s, --on-timeout, detach, --container, web, --delay, 7s, --, /app/drain]}}
      volumeMounts:
        - name: gracekeeper
          mountPath: /.gracekeeper
          readOnly: true
  terminationGracePeriodSeconds: 42
  volumes:
    - name: gracekeeper
      emptyDir:
        medium: Memory
        sizeLimit: 16Mi
  initContainers:
    - name: gracekeeper
      image: localhost/gracekeeper-hook:0.2.0
      imagePullPolicy: IfNotPresent
      command:
        - /gracekeeper-hook
        - install
      resources: {}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
            - ALL
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      volumeMounts:
        - name: gracekeeper
          mountPath: /.gracekeeper
        - name: gracekeeper
          mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          readOnly: true
