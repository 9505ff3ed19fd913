# The postStart hook waits for a file that nothing ever writes.
apiVersion: v1
kind: Pod
metadata:
  name: cache
spec:
  terminationGracePeriodSeconds: 5
  containers:
    - name: cache
      image: busybox:1.37
      command: [sh, -c, 'trap exit TERM; sleep 3600 & wait']
      lifecycle:
        postStart:
          exec:
            command: [sh, -c, 'until [ -e /tmp/warm ]; do sleep 1; done']
