# Two replicas with no broker. Apps send to http://spanguard:4318, or to port 4317 with gRPC.
#
# Each pod has its own queue, findings store, console, alerts, judge budgets and caches. A pod joins only
# the spans and logs that it receives; ../collector/load-balancing.yaml keeps related ones on one pod.
#
# Set `image` to where you pushed the image, and create the secret first:
#   kubectl create secret generic spanguard --from-literal=APM_KEY=... \
#     --from-literal=CONSOLE_TOKEN=... --from-literal=FINGERPRINT_KEY=...
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: spanguard
data:
  config.yaml: |
    exporters:
      apm:
        endpoint: https://otlp.example.com
        headers: {x-api-key: "${env:APM_KEY}"}
    console:
      token: ${env:CONSOLE_TOKEN}
    fingerprint_key: ${env:FINGERPRINT_KEY}
    log: {format: json}
    queue:
      max_size: 6GiB # leaves room on the volume for rejected data and findings
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: spanguard
spec:
  serviceName: spanguard-pods
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: spanguard}
  template:
    metadata:
      labels: {app: spanguard}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "4319"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: spanguard}
      containers:
        - name: spanguard
          image: spanguard
          args: [--config, /etc/spanguard/config.yaml]
          envFrom:
            - secretRef: {name: spanguard}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: console, containerPort: 4319}
          startupProbe:
            httpGet: {path: /healthz, port: console}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: console}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: console}
            timeoutSeconds: 5
          lifecycle:
            preStop: # keeps listening until the service has stopped sending here
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/spanguard}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: spanguard}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: spanguard
spec:
  selector: {app: spanguard}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
    - {name: otlp-http, port: 4318}
---
apiVersion: v1
kind: Service
metadata:
  name: spanguard-pods
spec:
  clusterIP: None
  selector: {app: spanguard}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
    - {name: otlp-http, port: 4318}
    - {name: console, port: 4319}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spanguard
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: spanguard}
