# Set the image and the brokers, then: kubectl apply --filename deploy/kubernetes
apiVersion: v1
kind: ConfigMap
metadata:
  name: regimed
data:
  config.toml: |
    [kafka]
    bootstrap_servers = "kafka:9092"
    input = ["ticks"]
---
# State lives in Kafka, so the pods need neither a volume nor a stable name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: regimed
spec:
  replicas: 2 # more than the input has partitions only stand by
  selector:
    matchLabels: &labels {app.kubernetes.io/name: regimed}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: regimed
          image: regimed:0.1.0
          args: [run, --config, /etc/regimed/config.toml]
          envFrom:
            - secretRef: {name: regimed, optional: true} # such as REGIMED_KAFKA__PASSWORD
          ports:
            - {name: http, containerPort: 9464}
          # Ten minutes, for a processor on which the image's kernels must be compiled again.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # Slow to act: /healthz also fails while the broker is down, which a restart does not mend.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            periodSeconds: 30
            failureThreshold: 10
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/regimed, readOnly: true}
      volumes:
        - name: config
          configMap: {name: regimed}
---
# Headless, because each pod knows only its own streams: Prometheus must scrape them all, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: regimed
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: regimed}
  ports:
    - {name: http, port: 9464, targetPort: http}
