# A spool is the only copy of its events. So the gateways have volumes, which outlive them, and nothing scales them in.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: gateway}
spec:
  replicas: 2
  serviceName: gateway-pods
  selector: {matchLabels: &labels {app.kubernetes.io/component: gateway}}
  template:
    metadata: {labels: *labels}
    spec:
      terminationGracePeriodSeconds: 340 # the sleep, 15 s for requests, and gateway.drain_timeout
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *labels}}
      containers:
        - name: ringonce
          args: [run, --roles, gateway, --config, /etc/ringonce/ringonce.yaml]
          resources: {requests: {cpu: 250m, memory: 896Mi}, limits: {memory: 896Mi}}
          ports: [{name: hooks, containerPort: 8080}]
          lifecycle: {preStop: {sleep: {seconds: 10}}} # until no load balancer sends to it
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 4Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: gateway-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: gateway}
  ports: [{name: admin, port: 8081}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: gateway}}
---
# Point your ingress at this one.
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  selector: {app.kubernetes.io/component: gateway}
  ports: [{name: hooks, port: 80, targetPort: hooks}]
