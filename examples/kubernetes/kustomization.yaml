# Build and push the image as Dockerfile says, and name it below. Set COLLECTOR_HOST in daemonset.yaml. Then:
#
#   kubectl create namespace logging
#   kubectl apply -k examples/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: logging
resources:
  - daemonset.yaml
configMapGenerator:
  - name: howdah
    files:
      - flume.conf
images:
  - name: howdah
    newName: registry.example.com/howdah
    newTag: "1"
