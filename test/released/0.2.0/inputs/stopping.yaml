apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
      finalizers: [example.test/keep]
    spec:
      terminationGracePeriodSeconds: 3
      containers:
        - name: deaf
          image: localhost/busybox:test
          command: [httpd, -f]
          lifecycle:
            postStart: {exec: {command: [sh, -c, 'until pidof httpd; do sleep 1; done']}}
            preStop: {exec: {command: [nc, localhost, '1']}}
        - name: polite
          image: localhost/busybox:test
          command: [sh, -c, 'trap exit TERM; sleep 600 & wait']
          lifecycle:
            preStop: {httpGet: {port: 80}}
