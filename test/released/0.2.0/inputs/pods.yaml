apiVersion: v1
kind: Pod
metadata:
  name: annotated-limits
  annotations:
    gracekeeper.dev/poststart-timeout: 90s
    gracekeeper.dev/prestop-timeout: 40s
    gracekeeper.dev/poststart-on-timeout: detach
    gracekeeper.dev/hook-output: all
spec:
  terminationGracePeriodSeconds: 60
  containers:
    - name: exec
      image: registry.example/broker:3
      lifecycle:
        postStart: {exec: {command: [sh, -c, 'until brokerctl status; do sleep 2; done']}}
        preStop: {exec: {command: [brokerctl, drain]}}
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
---
apiVersion: v1
kind: Pod
metadata:
  name: default-limits
spec:
  terminationGracePeriodSeconds: 60
  containers:
    - name: exec
      image: registry.example/broker:3
      lifecycle:
        postStart: {exec: {command: [sh, -c, 'until brokerctl status; do sleep 2; done']}}
        preStop: {exec: {command: [brokerctl, drain]}}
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
---
apiVersion: v1
kind: Pod
metadata:
  name: drain-delay
  labels: {gracekeeper.dev/drain-delay: 7s}
spec:
  containers:
    - name: web
      image: registry.example/web:4
      ports: [{containerPort: 8080}]
      lifecycle:
        postStart: {exec: {command: [/app/warm]}}
        preStop: {exec: {command: [/app/drain]}}
