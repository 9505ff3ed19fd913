# Nothing in this manifest is wrong, but the server has no handler for SIGTERM, so every stop ends in a kill.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 5
      containers:
        - name: web
          image: busybox:1.37
          command: [httpd, -f, -p, "8080"]
