# One run on a cluster of its own, which is removed afterwards. It needs what raycluster.yaml needs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: yolov5-coco
spec:
  entrypoint: yolov5-dist run /opt/yolov5-dist/workflows/coco.yaml --job-id yolov5-coco
  backoffLimit: 3  # each retry goes on from the last checkpoint
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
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
