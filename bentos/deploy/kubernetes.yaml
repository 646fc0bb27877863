# Two replicas of a GPU Bento. kubernetes.sh fills in the image. First make the secret:
#   kubectl create secret generic liptell --from-env-file=FILE
# with LIPTELL_API_TOKEN and, for a log in S3, LIPTELL_LOG and the AWS_ variables.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: liptell
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0} # so that an update needs no spare GPU
  selector:
    matchLabels: {app: liptell}
  template:
    metadata:
      labels: {app: liptell}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 360 # requests under way may take LIPTELL_TIMEOUT_SECONDS
      securityContext: {runAsNonRoot: true, runAsUser: 1034, runAsGroup: 1034, fsGroup: 1034}
      containers:
        - name: detector
          image: IMAGE
          ports: [{name: http, containerPort: 3000}]
          env:
            - {name: BENTOML_HOST, value: "0.0.0.0"}
            - {name: LIPTELL_STATE, value: /state}
          envFrom:
            - secretRef: {name: liptell}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            # There is a decoder for each CPU of the limit. A CPU Bento needs no GPU.
            limits: {cpu: "4", memory: 8Gi, nvidia.com/gpu: 1}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 10
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # until the Service has stopped sending requests
          volumeMounts: [{name: state, mountPath: /state}]
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: liptell}
---
# The replicas share their jobs here, so it must be a file system with working locks.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: liptell
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 250Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: liptell
spec:
  selector: {app: liptell}
  ports: [{name: http, port: 80, targetPort: http}]
