apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 2
  selector:
    matchLabels: { app: orders }
  template:
    metadata:
      labels: { app: orders }
    spec:
      # shutdownGrace is 25 seconds. The rest is for flushing acks and closing the source.
      terminationGracePeriodSeconds: 60
      containers:
        - name: worker
          image: registry.example.com/orders:1
          env:
            - { name: HEALTH_PORT, value: "8080" }
          envFrom:
            - secretRef: { name: orders }
          startupProbe:
            httpGet: { path: /livez, port: 8080 }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /livez, port: 8080 }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: 8080 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 384Mi }
