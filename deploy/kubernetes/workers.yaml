apiVersion: apps/v1
kind: Deployment
metadata:
  name: mobtree
  labels: {app.kubernetes.io/name: mobtree}
spec:
  replicas: 2 # they share partitions through Kafka's consumer group
  selector:
    matchLabels: {app.kubernetes.io/name: mobtree}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mobtree}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # or the Service would add variables that begin with MOBTREE_
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: mobtree
          args: [worker]
          envFrom:
            - configMapRef: {name: mobtree}
          env:
            - {name: MOBTREE_HOST, value: 0.0.0.0}
            - {name: MOBTREE_PORT, value: "8080"}
            - {name: MOBTREE_SECRET_FILE, value: /keys/secret}
            - {name: MOBTREE_OPS_TOKEN_FILE, value: /keys/ops-token}
          ports:
            - {name: ops, containerPort: 8080}
          # A batch, or a first compilation, holds the event loop for seconds, so the probes are patient.
          startupProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 36
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 15
            timeoutSeconds: 10
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 8Gi} # the worker, and an audit of up to audit-memory-mb beside it
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: keys
          secret: {secretName: mobtree, defaultMode: 288} # 0440
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mobtree
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mobtree}
