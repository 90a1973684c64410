# A Ray cluster for configs/cluster.toml, under the KubeRay operator, 1.6 or later.
# NOT RUN ON KUBERNETES: it is a sketch to start from.
# docs/operate/deployment.md says what has been run.
#
# Build the image with the Dockerfile. It has worldshard, its compiled kernels and ray[default],
# and the world's folder at /game. The secret "worldshard" has the keys auth_token, PGPASSWORD and
# WORLDSHARD_SECRET. Start the world with
#   kubectl exec HEAD_POD -c ray-head -- worldshard up -c /game/cluster.toml
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: worldshard
  annotations:
    ray.io/overwrite-container-cmd: "true"  # use `command` and `args` as they are below
spec:
  rayVersion: "2.61.0"
  # KubeRay sets RAY_AUTH_TOKEN from the key auth_token: in Ray's containers, where `kubectl exec`
  # inherits it, and in the autoscaler and wait-gcs-ready, which `envFrom` does not reach.
  authOptions:
    mode: token
    secretName: worldshard
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # only the coordinator runs here
    template:
      spec:
        containers:
          - name: ray-head
            image: example.com/studio/realm:1
            # With `exec`, SIGTERM goes to Ray and not to a shell that would ignore it.
            command: &shell [/bin/bash, -c, --]
            args: &start ['ulimit -n 65536; eval "exec $KUBERAY_GEN_RAY_START_CMD"']
            env:
              - &priority {name: RAY_worker_niceness, value: "0"}
              - &no-reports {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              # The cluster ends with its head, so a drain would only put that off.
              - {name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S, value: "0"}
              # Otherwise the head keeps a record of each replaced process, up to 100,000.
              - {name: RAY_maximum_gcs_destroyed_actor_cached_count, value: "1000"}
            envFrom: &secrets
              - secretRef: {name: worldshard}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: world-metrics, containerPort: 9477}
            resources:
              limits: {cpu: "2", memory: 4Gi}
  workerGroupSpecs:
    - groupName: hosts
      replicas: 4
      minReplicas: 4
      maxReplicas: 16
      rayStartParams: {}
      template:
        metadata:
          labels: {app: worldshard-hosts}
        spec:
          terminationGracePeriodSeconds: 75  # longer than Ray's drain, below
          containers:
            - name: ray-worker
              image: example.com/studio/realm:1
              command: *shell
              args: *start
              env:
                - *priority
                - *no-reports
                # The time that the world has to leave a deleted pod. On machines that can be
                # preempted, keep it under their notice.
                - {name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S, value: "60"}
              envFrom: *secrets
              resources:
                limits: {cpu: "4", memory: 8Gi}
---
# One name for every worker's address. A gateway may be on any of them, so the load balancer has to
# try ports 7777 to 7779 of each, and use those on which GET /healthz answers 200.
apiVersion: v1
kind: Service
metadata:
  name: worldshard-hosts
spec:
  clusterIP: None
  selector: {app: worldshard-hosts}
  ports:
    - {name: gateway-0, port: 7777}
    - {name: gateway-1, port: 7778}
    - {name: gateway-2, port: 7779}  # holds the clients while both others move
