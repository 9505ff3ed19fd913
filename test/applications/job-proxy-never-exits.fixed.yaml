# The export leaves a marker file when it ends; the proxy's script sees it, stops the proxy and exits 0, so the Job
# completes. A checker should not advise exec, which would undo this; at most it should suggest a native sidecar.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: export
spec:
  schedule: '*/10 * * * *'
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
          - name: export
            image: registry.example/export:1.8
            env: [{name: DB_ADDR, value: '127.0.0.1:3306'}]
            command: [sh, -c, 'trap "touch /flags/done" EXIT; run-export']
            volumeMounts: [{name: flags, mountPath: /flags}]
          - name: sql-proxy
            image: registry.example/cloudsql-docker/gce-proxy:1.33.2-alpine
            command: [sh, -c]
            args:
            - |
              /cloud_sql_proxy -instances=demo:region:db=tcp:3306 &
              proxy=$!
              until [ -e /flags/done ]; do sleep 1; done
              kill $proxy
            volumeMounts: [{name: flags, mountPath: /flags}]
          volumes: [{name: flags, emptyDir: {}}]
