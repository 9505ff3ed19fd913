---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: web
          image: registry.example/shop/storefront:4.2
          ports:
            - containerPort: 8080
          lifecycle:
            preStop:
              exec:
                command: [sleep, "45"]
---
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
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: export
  namespace: analytics
spec:
  schedule: "*/5 * * * *"
  jobTemplate:
    spec:
      activeDeadlineSeconds: 120
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 300
          containers:
            - name: export
              image: registry.example/analytics/export:1.4
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  namespace: shop
spec:
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      terminationGracePeriodSeconds: 45
      containers:
        - name: api
          image: registry.example/shop/checkout:2.7
          env:
            - name: DATABASE_URL
              value: postgres://127.0.0.1:5432/orders
          lifecycle:
            preStop:
              sleep: {seconds: 15}
        - name: db-proxy
          image: registry.example/platform/db-proxy:1.9
          ports:
            - containerPort: 5432
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: accounts
  namespace: identity
spec:
  selector:
    matchLabels: {app: accounts}
  template:
    metadata:
      labels: {app: accounts}
    spec:
      terminationGracePeriodSeconds: 45
      initContainers:
        - name: db-proxy
          image: registry.example/platform/db-proxy:1.9
          restartPolicy: Always
          ports:
            - containerPort: 5432
      containers:
        - name: api
          image: registry.example/identity/accounts:5.0
          env:
            - name: DATABASE_URL
              value: postgres://127.0.0.1:5432/accounts
          lifecycle:
            preStop:
              sleep: {seconds: 15}
