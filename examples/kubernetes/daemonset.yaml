# One agent on each node. kustomization.yaml says how to apply it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: howdah
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: howdah
  # One process owns a file channel, so a node's old pod must end before its new one starts.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: howdah
    spec:
      automountServiceAccountToken: false
      # An orderly stop can take 40 s.
      terminationGracePeriodSeconds: 60
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: howdah
          args:
            - agent
            - --name=node
            - --conf-file=/etc/howdah/flume.conf
            # For howdah status and howdah tap, which take the same flag.
            - --socket-dir=/var/lib/howdah/run
            # Other machines get the counters and the health status, and no error texts.
            - -Dflume.monitoring.type=http
            - -Dflume.monitoring.port=41414
          env:
            - name: COLLECTOR_HOST
              value: collector.example.com
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: monitoring
              containerPort: 41414
          readinessProbe:
            httpGet:
              path: /health
              port: monitoring
          # /health also fails while the collector is down, which a restart would not mend.
          livenessProbe:
            initialDelaySeconds: 30
            httpGet:
              path: /metrics
              port: monitoring
          resources:
            requests:
              cpu: 100m
              memory: 192Mi
            limits:
              memory: 512Mi
          # The logs belong to root.
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/howdah
              readOnly: true
            # Where Docker is the runtime, these are links into /var/lib/docker/containers. Mount that too.
            - name: logs
              mountPath: /var/log/pods
              readOnly: true
            - name: state
              mountPath: /var/lib/howdah
      volumes:
        - name: config
          configMap:
            name: howdah
        - name: logs
          hostPath:
            path: /var/log/pods
        - name: state
          hostPath:
            path: /var/lib/howdah
            type: DirectoryOrCreate
