# The workers only: Kafka and Redis are yours. Set their addresses and the image here, and then:
#
#   kubectl create secret generic mobtree \
#     --from-literal=secret="$(openssl rand -hex 32)" --from-literal=ops-token="$(openssl rand -hex 32)"
#   kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workers.yaml, service.yaml]
images:
  - name: mobtree
    newName: registry.example.org/mobtree
    newTag: 0.1.0
# Any setting goes here. A change rolls the pods.
configMapGenerator:
  - name: mobtree
    literals:
      - MOBTREE_KAFKA=kafka:9092
      - MOBTREE_REDIS=redis://redis:6379
      - MOBTREE_LOG_FORMAT=json
