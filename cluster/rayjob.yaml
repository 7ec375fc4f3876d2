# One run on a cluster of its own, which is deleted afterwards. See docs/launch.md.
# Replace the image, the bucket and the run's name; create the Secret cnl-ray-storage first.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: cnl-ray-augment
spec:
  entrypoint: >-
    bash jobs/resume.sh python jobs/augment.py
    --train s3://bucket/train.jsonl
    --dev s3://bucket/dev.jsonl
    --out s3://bucket/runs/NAME
    --preset gpu
    --set resources.gpus=4
  backoffLimit: 0  # KubeRay would retry bad input too, each time on a new cluster; resume.sh retries only faults
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token  # the operator makes the token and keeps it in a Secret
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 600  # outlasts the pauses between steps, so workers keep their downloaded models
    headGroupSpec:
      serviceType: ClusterIP
      enableIngress: false
      rayStartParams:
        num-cpus: "0"  # the head runs the driver and no stage
        dashboard-host: 0.0.0.0  # the operator and the submitter call it from their own pods, with the token
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: head
              image: registry.example.com/cnl-ray:0.1.0
              envFrom:
                - secretRef:
                    name: cnl-ray-storage
              resources:
                requests: {cpu: "4", memory: 16Gi, ephemeral-storage: 30Gi}
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            # Spot nodes as GKE labels them; docs/launch.md has the labels of other clouds.
            nodeSelector:
              cloud.google.com/gke-spot: "true"
            tolerations:
              - {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: registry.example.com/cnl-ray:0.1.0
                envFrom:
                  - secretRef:
                      name: cnl-ray-storage
                resources:
                  # The node's own disk holds the models and checkpoints on their way to the bucket.
                  requests: {cpu: "6", memory: 24Gi, nvidia.com/gpu: 1, ephemeral-storage: 60Gi}
                  limits: {cpu: "6", memory: 24Gi, nvidia.com/gpu: 1}
