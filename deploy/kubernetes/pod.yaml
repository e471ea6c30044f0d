# What the three roles share.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  podManagementPolicy: Parallel
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8081"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ringonce
          image: ringonce
          ports: [{name: admin, containerPort: 8081}]
          env:
            - name: ZONE # for kafka.rack; it is empty if the pod lacks the label
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
          # With admin.tls, add `scheme: HTTPS` to both probes. docs/guides/turn-on-tls.md has the steps.
          livenessProbe: {httpGet: {path: /healthz, port: admin}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 5, timeoutSeconds: 3}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/ringonce}
            - {name: tmp, mountPath: /tmp} # so that `audit` and `reconcile` do not fill the data volume
            - {name: config, mountPath: /etc/ringonce, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/ringonce, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: ringonce}}
        - {name: secrets, secret: {secretName: ringonce}}
