apiVersion: apps/v1
kind: StatefulSet
metadata: {name: processor}
spec:
  serviceName: processor-pods
  selector: {matchLabels: &labels {app.kubernetes.io/component: processor}}
  template:
    metadata: {labels: *labels}
    spec:
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *labels}}
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *labels}}
      containers:
        - name: ringonce
          args: [run, --roles, processor, --config, /etc/ringonce/ringonce.yaml]
          resources: {requests: {cpu: 250m, memory: 384Mi}, limits: {memory: 384Mi}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: processor-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: processor}
  ports: [{name: admin, port: 8081}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: processor}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: processor}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: processor}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: processor}
  minReplicas: 2
  maxReplicas: 12 # kafka.partitions
  metrics:
    - type: Pods
      pods:
        metric: {name: ringonce_lag_records}
        target: {type: AverageValue, averageValue: 100k}
  behavior: # a new process copies state before it helps
    scaleUp: {stabilizationWindowSeconds: 120, policies: [{type: Pods, value: 2, periodSeconds: 300}]}
    scaleDown: {stabilizationWindowSeconds: 1800, policies: [{type: Pods, value: 1, periodSeconds: 600}]}
