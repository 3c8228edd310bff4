# A lasting cluster whose GPU workers come and go with its jobs. Needs the KubeRay 1.7 operator, your
# registry's names for the two images, and the Secret `yolov5-dist` that docs/operations.md describes.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: yolov5-ray
spec:
  rayVersion: 2.61.0
  authOptions:
    mode: token  # the operator keeps the token in a Secret with the cluster's name
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # the head only runs drivers
    template:
      spec:
        securityContext: &not-root
          runAsNonRoot: true
        containers:
          - name: ray-head
            image: yolov5-dist:cpu
            envFrom: &settings
              - secretRef: {name: yolov5-dist}
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {memory: 8Gi}
  workerGroupSpecs:
    - groupName: gpu
      minReplicas: 0
      maxReplicas: 1
      rayStartParams: {}
      template:
        spec:
          securityContext: *not-root
          tolerations: &gpu-nodes
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers: &gpu-worker
            - name: ray-worker
              image: yolov5-dist:cuda
              envFrom: *settings
              resources:
                requests: {cpu: "9", memory: 32Gi, nvidia.com/gpu: "1", ephemeral-storage: 100Gi}
                limits: {cpu: "9", memory: 32Gi, nvidia.com/gpu: "1"}
    - groupName: gpu-spot
      minReplicas: 0
      maxReplicas: 7
      rayStartParams: {}
      template:
        spec:
          securityContext: *not-root
          nodeSelector:
            karpenter.sh/capacity-type: spot  # or your provider's label for spot nodes
          tolerations: *gpu-nodes
          containers: *gpu-worker
