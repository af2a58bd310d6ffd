# Three nodes of examples/fleet. Set the image and -proxies, and create the secret:
#   kubectl create secret generic fleet --from-literal=VALKEY_URL=valkey://:PASSWORD@HOST:6379
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleet
spec:
  replicas: 3
  selector:
    matchLabels: {app: fleet}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: fleet}
    spec:
      # The delay, the grace period and 5 s.
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      containers:
        - name: fleet
          image: fleet:1
          args:
            # Where the ingress controller runs. Every pod in it is believed.
            - -proxies=10.244.0.0/16
            # Longer than the readiness probe takes to fail, and than proxies take
            # to drop a pod that is being deleted. No preStop sleep is needed.
            - -delay=10s
            - -grace=20s
          envFrom:
            - secretRef: {name: fleet}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            failureThreshold: 2
          # Slower than the master, which replaces a hung worker after 30 s.
          livenessProbe:
            httpGet: {path: /live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            # The limits give the number of workers, and each one's memory budget.
            requests: {cpu: "2", memory: 1536Mi}
            limits: {cpu: "2", memory: 1536Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            # Large uploads spill here.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: fleet
spec:
  selector: {app: fleet}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fleet
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: fleet}
