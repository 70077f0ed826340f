# Inside the cluster only. For the page: kubectl port-forward service/mobtree 8080
apiVersion: v1
kind: Service
metadata:
  name: mobtree
  labels: {app.kubernetes.io/name: mobtree}
spec:
  selector: {app.kubernetes.io/name: mobtree}
  ports:
    - {name: ops, port: 8080, targetPort: ops}
