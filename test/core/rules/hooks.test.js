import t from 'tap';
import { each, exec, pod, ruleTable, sh } from '../../support/workloads.js';

const env = [
  { name: 'SHARD', value: 'blue' },
  { name: 'POD_IP', valueFrom: {} },
  { name: 'hostname', value: 'a' },
];
const stop = (...command) => pod({ preStop: exec(...command), container: { env } });
const stops = (expected, commands) => each(expected, (command) => stop(...command), commands);
const ports = [{ name: 'http', containerPort: 8080 }];

ruleTable(t, 'hook-malformed', [
  ...stops(
    ['error', /one list item/],
    [
      ['sleep 30'],
      ['/bin/sleep 30'],
      ['/bin/sh -c', 'sleep 5'],
      ['/app/stop.sh now'],
      ['/opt/app/ctl stop'],
      ['./stop --all'],
      ['env', 'nginx -s quit'],
      ['sudo', 'MODE=fast', 'nginx -s quit'],
      ['sh', '-c sleep 5'],
      ['bash', '/stop.sh now'],
      ['sleep ', '5'],
    ],
  ),
  ...stops(
    ['error', /no shell/],
    [
      ['sleep', '4', '&&', 'ctl'],
      ['sleep', '4;', 'ctl'],
      ['sleep', '4 && ctl'],
      ['nginx', '-s', 'quit;', 'sleep', '5'],
      ['echo', 'a', '>', '/tmp/a'],
      ['ctl', '--now', '>/proc/1/fd/1'],
      ['ps', '-ef', '|', 'grep', 'x'],
      ['ctl', '2>&1'],
      ['ctl', '&'],
      ['cd', '/app'],
      ['A=1', 'ctl'],
      ['sh', '/stop.sh', '||', 'true'],
      ['kill', '-TERM', '$(cat /run/pid)'],
    ],
  ),
  ...stops(
    ['error', /without giving it a script/],
    [
      ['sh', 'sleep 5'],
      ['/bin/bash', '-c'],
    ],
  ),
  ...stops(
    ['error', /splits its script/],
    [
      ['sh', '-c', 'sleep', '30'],
      ['bash', '-ec', 'ctl flush', 'ctl close'],
      ['sh', '-c', '/stop.sh', 'now'],
      ['env', 'sh', '-c', '--', 'echo', 'a', '>', 'b'],
    ],
  ),
  ...stops(
    ['error', /syntax error/],
    [
      ['sh', '-c', 'if true; then ctl'],
      ['sh', '-c', 'echo "a'],
      ['bash', '-c', 'ctl &; ctl'],
      ['sh', '-c', 'while true; do; sleep 1; done'],
      ['sh', '-c', 'echo $(if)'],
      ['timeout', '5', 'sh', '-c', 'a &&'],
    ],
  ),
  ...stops(
    ['error', /script in quotes/],
    [
      ['sh', '-c', "'sleep 5'"],
      ['bash', '-c', '"sleep 5 && nginx -s quit"'],
    ],
  ),
  ['no command', ['error', /no command/], pod({ preStop: { exec: {} } })],
  ['tcpSocket', 'error', pod({ postStart: { tcpSocket: { port: 80 } } })],
  ['an unknown port name', 'error', pod({ preStop: { httpGet: { port: 'admin' } }, container: { ports } })],
  [
    "another container's port name",
    'error',
    pod({ preStop: { httpGet: { port: 'http' } }, others: [{ name: 'b', ports }] }),
  ],
  ['a declared port name', null, pod({ preStop: { httpGet: { port: 'http' } }, container: { ports } })],
  ...stops(null, [
    ['/opt/My App/stop'],
    ['/opt/app/clean up.sh'],
    ['C:\\Program Files\\app\\stop.exe', '/now'],
    ['sh', '/opt/My App/stop.sh'],
    ['find', '/tmp', '-exec', 'rm', '{}', ';'],
    ['cut', '-d', '|', '-f1', '/a'],
    ['ctl', '--separator', ';'],
    ['nats', 'sub', '>'],
    ['kubectl', 'exec', 'a', '--', 'find', '/', '-exec', 'rm', '{}', ';'],
    ['sh', '-c', '"/opt/My App/stop"'],
    ['su', '-', 'app', '-c', 'a && b'],
    ['su', '-s', '/usr/bin/python3', '-c', 'print(1)', 'app'],
    ['runuser', '-u', 'app', '--', 'psql', '-c', 'select count(*) from jobs'],
    ['sudo', '-E', 'MODE=fast', 'ctl', 'close'],
    ['sudo', '-s', 'ctl flush; ctl close'],
    ['sudo', '-iu', 'app', 'cd', '/app', '&&', 'ctl'],
    ['env', 'log.format=a b', 'ctl'],
    ['time', '-o', '/tmp/stop time', 'ctl'],
    ['ssh', 'host', 'a', '&&', 'b'],
    ['varnishadm', 'ban', 'req.url', '~', '/', '&&', 'obj.status', '==', '200'],
    ['cmd', '/c', 'a', '&&', 'b'],
    ['python', '-c', 'import a; a.b() | 1'],
    ['psql', '-c', 'select 1 > 0;'],
    ['curl', 'http://a/?b=1&c=2'],
    ['sh', '-c', 'ctl "$1" "$2"', 'sh', 'a', 'b'],
    ['sh', '-c', 'exec "$@"', '--', 'ctl', 'a'],
    ['sh', '-c', 'for a; do ctl $a; done', 'sh', 'a', 'b'],
    ['sh', '-c', 'ctl flush; ctl close', 'prestop'],
    ['sh', '-c', 'ctl', '--'],
    ['sh', '-c', 'cat <<EOF\nif (\nEOF'],
    ['sh', '-c', '[[ -f /a ]] && a=(1 2)'],
    ['zsh', '-c', 'for i (1 2) echo $i'],
    ['dash', '-c', 'f() ctl; f'],
    ['sh', '-c', 'sh -c "if $CHECK"'],
  ]),
]);

ruleTable(t, 'hook-unexpanded-variable', [
  ...stops(
    ['error', /nothing expands/],
    [
      ['ctl', '$SHARD'],
      ['ctl', '${SHARD}'],
      ['ctl', '$(SHARD)'],
      ['ctl', '--id=$HOSTNAME'],
      ['ctl', '-id=$(ANY)'],
      ['sleep', '$DELAY'],
      ['ctl', '-c', '$SHARD'],
      ['timeout', '$LIMIT', 'ctl'],
      ['curl', 'http://$(POD_IP):80/drain'],
      ['$APP_HOME'],
      ['$CATALINA_HOME/bin/shutdown.sh'],
      ['sleep', '${DELAY:-5}'],
      ['sh', '/stop.sh', '$SHARD'],
      ['python', '/stop.py', '$SHARD'],
      ['sh', '-c', 'ctl $1', 'sh', '$(SHARD)'],
    ],
  ),
  ...stops(
    ['error', /runs as a command/],
    [
      ['sh', '-c', 'ctl $(SHARD)'],
      ['bash', '-ec', 'curl "http://$(POD_IP)/a"'],
      ['sh', '-c', 'cat <<E\n$(SHARD)\nE'],
    ],
  ),
  ...stops(null, [
    ['sh', '-c', 'ctl $SHARD "${SHARD}" $(hostname) $(pidof app) $(OTHER)'],
    ['sh', '-c', '$SHARD'],
    ['sh', '-c', "echo '$(SHARD)'"],
    ['sh', '-c', 'SHARD() { :; }; echo $(SHARD)'],
    ['awk', '$NF', '/a'],
    ['envsubst', '$SHARD'],
    ['perl', '-e', '$SHARD'],
    ['node', '-p', '`${SHARD}`'],
    ['tcsh', '-c', '$SHARD'],
    ['bash.exe', '-c', '$SHARD'],
    ['python3', '-c', 'print("$SHARD")'],
    ['powershell.exe', '-Command', '$SHARD'],
    ['ctl', '--price=$5'],
    ['ctl', '^ready$'],
    ['ctl', 'pa$$word'],
    ['ctl', '$set'],
    ['chroot', '/host', 'sh', '-c', '$SHARD'],
    ['/entrypoint.sh', 'bash', '-ec', '$SHARD/stop'],
    ['flock', '/a', '-c', '$SHARD'],
    ['su', 'app', '-c', '$SHARD'],
    ['sh', '-c', '--', '$SHARD'],
    ['mosquitto_pub', '-t', '$SYS/broker'],
    ['ctl', '$$(SHARD)'],
  ]),
]);

const from = (image, preStop = sh('sleep 8'), more = {}) => pod({ preStop, container: { image, ...more } });

ruleTable(t, 'hook-needs-missing-shell', [
  ['a tag', ['warning', /seconds: 8/], from('web:2-distroless')],
  ['a repository', 'warning', from('registry.example/distroless/static:nonroot', exec('/bin/sleep', '8'))],
  ['chiseled', ['warning', /Use httpGet/], from('dotnet/aspnet:8.0-jammy-chiseled', sh('ctl drain'))],
  [
    'before the sleep handler',
    ['warning', /Use httpGet/],
    from('web:distroless'),
    { kubernetesVersion: { major: 1, minor: 29 } },
  ],
  ['a debug tag', null, from('registry.example/distroless/static:debug-nonroot')],
  ['a scratch tag', 'warning', from('nats:2.10-scratch@sha256:00')],
  ...each(null, from, [
    'scratchpad:1',
    'mit/scratch-gui',
    'registry.example:5000/scratch/app:1',
    'acme/non-distroless',
    'distroless.example/app:1',
    'registry.example/distroless/busybox:1',
    'registry.k8s.io/build-image/distroless-iptables:v0.5',
  ]),
  ["the image's own program", null, from('web:distroless', exec('/web', 'drain'))],
  ['a shell from a volume', null, from('web:distroless', exec('/tools/sh', '-c', 'sleep 8'))],
  [
    'a sleep mounted into the image',
    null,
    from('web:distroless', exec('sleep', '8'), { volumeMounts: [{ name: 'tools', mountPath: '/bin/sleep' }] }),
  ],
  ['a container that a shell starts', null, from('web:distroless', undefined, { command: ['/bin/sh', '/run.sh'] })],
]);

const get = (fields) => ({ httpGet: { port: 8080, ...fields } });
const istio = [{ name: 'istio-proxy' }];
const including = (ports) =>
  pod({ preStop: get(), others: istio, annotations: { 'traffic.sidecar.istio.io/includeInboundPorts': ports } });
const asksForIstio = { 'sidecar.istio.io/inject': 'true' };

ruleTable(t, 'hook-unreachable', [
  ['hostNetwork', 'warning', pod({ postStart: get(), spec: { hostNetwork: true } })],
  ['hostNetwork with a host', null, pod({ preStop: get({ host: '127.0.0.1' }), spec: { hostNetwork: true } })],
  ['an ordinary pod', null, pod({ preStop: get() })],
  ['behind Istio', 'note', pod({ preStop: get(), others: istio })],
  [
    'a template with rewriting off',
    'note',
    pod({ preStop: get(), labels: asksForIstio, annotations: { 'sidecar.istio.io/rewriteAppHTTPProbers': 'false' } }),
  ],
  ...each('note', including, ['*', '80, 8080']),
  ...each(null, including, ['', '80']),
  ['a template that Istio will rewrite', null, pod({ preStop: get(), labels: asksForIstio })],
  ['rewritten', null, pod({ preStop: get({ path: '/app-lifecycle/web/prestopz' }), others: istio })],
  [
    'an excluded port',
    null,
    pod({ preStop: get(), others: istio, annotations: { 'traffic.sidecar.istio.io/excludeInboundPorts': '80, 8080' } }),
  ],
]);

ruleTable(t, 'prestop-returns-early', [
  ...stops('note', [
    ['nginx', '-s', 'quit'],
    ['sh', '-c', 'sleep 5; pkill -USR1 app; echo sent'],
    ['kill', '-INT', '1'],
  ]),
  ...stops(null, [
    ['sh', '-c', 'kill -QUIT 1; sleep 9'],
    ['sh', '-c', 'nginx -s quit; while killall -0 nginx; do :; done'],
    ['kill', '-0', '1'],
    ['kill', '-9', '1'],
    ['killall', '-w', 'app'],
    ['pg_ctl', 'stop'],
    ['nginx', '-s', 'reload'],
  ]),
  ['a postStart', null, pod({ postStart: sh('kill -HUP 1') })],
]);
