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
