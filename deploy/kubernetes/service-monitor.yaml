# For clusters with the Prometheus Operator: add this file to the resources in kustomization.yaml.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: mobtree
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mobtree}
  endpoints:
    - port: ops
      authorization:
        credentials: {name: mobtree, key: ops-token}
