# If the broker never comes up, the hook never returns, and the pod cannot even be deleted.
# `gracekeeper inject` gives both hooks a limit, and lets a delete act at once; `gracekeeper explain` shows how.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: broker
  namespace: messaging
spec:
  serviceName: broker
  selector:
    matchLabels: {app: broker}
  template:
    metadata:
      labels: {app: broker}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: broker
          image: registry.example/messaging/broker:3.13
          lifecycle:
            postStart:
              exec:
                command:
                  - sh
                  - -c
                  - until brokerctl status; do sleep 2; done
            preStop:
              exec:
                command: [brokerctl, drain]
