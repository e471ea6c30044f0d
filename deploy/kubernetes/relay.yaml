apiVersion: apps/v1
kind: StatefulSet
metadata: {name: relay}
spec:
  replicas: 2
  serviceName: relay-pods
  selector: {matchLabels: &labels {app.kubernetes.io/component: relay}}
  template:
    metadata: {labels: *labels}
    spec:
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *labels}}
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *labels}}
      containers:
        - name: ringonce
          args: [run, --roles, relay, --config, /etc/ringonce/ringonce.yaml]
          resources: {requests: {cpu: 250m, memory: 384Mi}, limits: {memory: 384Mi}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: relay-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: relay}
  ports: [{name: admin, port: 8081}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: relay}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: relay}}
