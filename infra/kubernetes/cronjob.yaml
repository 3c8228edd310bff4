# Nightly retraining on the cluster of raycluster.yaml. The pod waits for the run, so Forbid prevents overlap.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: yolov5-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 3
      podFailurePolicy:
        rules:
          - action: FailJob  # bad input would only fail again
            onExitCodes: {operator: In, values: [2]}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true}
          containers:
            - name: submit
              image: yolov5-dist:cpu
              command: [yolov5-dist, submit, /opt/yolov5-dist/workflows/nightly.yaml]
              env:
                - name: RAY_API_SERVER_ADDRESS
                  value: http://yolov5-ray-head-svc:8265
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: yolov5-ray, key: auth_token}
                - name: BUCKET
                  valueFrom:
                    secretKeyRef: {name: yolov5-dist, key: BUCKET}
                - name: JOB_ID
                  valueFrom:
                    fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
              resources:
                requests: {cpu: 100m, memory: 512Mi}
                limits: {memory: 1Gi}
