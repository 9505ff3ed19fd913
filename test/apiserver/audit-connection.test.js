import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { connect as connectTcp } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import * as z from 'zod';
import { Cache } from '#lib/kube/cache.js';
import { connect } from '#lib/kube/connect.js';
import { identitySchema, Informer } from '#lib/kube/informer.js';
import { SECRETS } from '#lib/kube/resources.js';
import { Manager } from '#lib/daemon/manager.js';
import { startApiServer } from '../support/apiserver.js';
import { gracekeeper, installReportApi, runAudit, scanWith } from '../support/audit.js';
import { folderWith } from '../support/cli.js';
import { overGrace, populate, userWith } from '../support/objects.js';
import { freePorts, run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';

t.test('how the audit reaches a cluster', async (t) => {
  if (!requireTools(t, ['openssl'])) return;
  const folder = folderWith(t);
  const [certificate, key] = [join(folder, 'user.crt'), join(folder, 'user.key')];
  const selfSigned = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /O=system:masters/CN=operator'.split(' ');
  await run([tool('openssl'), ...selfSigned, '-out', certificate, '-keyout', key]);

  // Without the watch cache, a list's later pages come from etcd, where a compaction expires them.
  const api = await startApiServer(t, { flags: ['--watch-cache=false', `--client-ca-file=${certificate}`] });
  if (!api) return;

  function kubeconfigWith(name, change) {
    const config = JSON.parse(readFileSync(api.kubeconfig, 'utf8'));
    change(config.clusters[0].cluster, config.users[0], config.contexts[0].context);
    writeFileSync(join(api.folder, name), JSON.stringify(config));
    return join(api.folder, name);
  }

  const { make } = await populate(api, 'owners');
  await Promise.all([...'abcdefg'].map((name) => make('Deployment', name, overGrace)));

  await t.test("the context's namespace is the default", async (t) => {
    const inContext = kubeconfigWith('context', (_cluster, _user, context) => (context.namespace = 'owners'));
    t.equal((await runAudit(api, [], inContext)).summary.workloads, 7);
    t.equal((await runAudit(api, [])).summary.workloads, 0);
  });

  await t.test('flags that make no sense are refused', async (t) => {
    for (const [args, stderr] of [
      [['-A', '-n', 'owners'], /cannot be used with/],
      [['--interval=1m', '--format=html'], /cannot be used with/],
      [['--interval=0'], /duration from 1s/],
      [['--metrics-port=0'], /needs --interval/],
      [['-n', ''], /must be a Kubernetes name/],
    ]) {
      t.match(await api.run([...gracekeeper, 'audit', ...args], { mayFail: true }), { code: 2, stdout: /^$/, stderr });
    }
  });

  await t.test('a cluster that cannot be used gets one line and exit code 2', async (t) => {
    const [closed] = await freePorts(1);
    for (const [cause, args, change] of [
      [/cannot reach the cluster at .*ECONNREFUSED/, [], (cluster) => (cluster.server = `https://127.0.0.1:${closed}`)],
      [/cannot reach the cluster at .*certificate/, [], (cluster) => delete cluster['certificate-authority']],
      [/does not accept your credentials/, [], (_, entry) => (entry.user.token = 'wrong')],
      [/has no namespace typo/, ['-n', 'typo'], () => {}],
    ]) {
      const { code, stdout, stderr } = await runAudit(api, args, kubeconfigWith('broken', change));
      t.strictSame({ code, stdout, lines: stderr.trim().split('\n').length }, { code: 2, stdout: '', lines: 1 });
      t.match(stderr, cause);
    }
  });

  await t.test('a client certificate, a credential plugin and impersonation all sign in', async (t) => {
    const status = {
      clientCertificateData: readFileSync(certificate, 'utf8'),
      clientKeyData: readFileSync(key, 'utf8'),
    };
    const plugin = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: 'echo',
      args: [JSON.stringify({ status })],
    };
    for (const [user, complete] of [
      [{ 'client-certificate': certificate, 'client-key': key }, true],
      [{ exec: plugin }, true],
      [{ token: api.token, as: 'someone', 'as-groups': ['a', 'system:masters'] }, true],
      [{ token: api.token, as: 'someone' }, false],
    ]) {
      const client = connect({ kubeconfig: kubeconfigWith('user', (_, entry) => (entry.user = user)) });
      t.equal((await scanWith(client, 'owners')).complete, complete, Object.keys(user).join());
    }
  });

  await t.test('a token that was rotated is read again', async (t) => {
    const tokenFile = join(api.folder, 'token');
    writeFileSync(tokenFile, 'expired');
    const client = connect({ kubeconfig: kubeconfigWith('rotating', (_, entry) => (entry.user = { tokenFile })) });
    await t.rejects(client.about(), { status: 401 });
    writeFileSync(tokenFile, `${api.token}\n`);
    t.equal((await scanWith(client, 'owners')).workloads.length, 7);
  });

  await t.test('the cluster is reached through the proxy of the kubeconfig', async (t) => {
    let tunnels = 0;
    const proxy = createServer().on('connect', (_, socket) => {
      tunnels++;
      const upstream = connectTcp(new URL(api.url).port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
      for (const end of [socket, upstream]) end.on('error', () => {});
      socket.pipe(upstream).pipe(socket);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => proxy.close());
    const url = `http://127.0.0.1:${proxy.address().port}`;
    const result = await runAudit(
      api,
      ['-n', 'owners'],
      kubeconfigWith('proxy', (one) => (one['proxy-url'] = url)),
    );
    t.equal(result.summary.workloads, 7);
    t.ok(tunnels > 0);
  });

  await t.test('a scan goes on when its continue tokens expire', async (t) => {
    const client = connect(api);
    const { transport } = client;
    const send = transport.send.bind(transport);
    let [expired, justExpired] = [0, false];
    transport.send = async (exchange) => {
      if (exchange.path.includes('continue=') && !justExpired) {
        const { metadata } = await api.send('POST', '/api/v1/namespaces', { metadata: { generateName: 'bump-' } });
        const body = JSON.stringify({ revision: metadata.resourceVersion, physical: true });
        await fetch(`${api.etcdUrl}/v3/kv/compaction`, { method: 'POST', body });
      }
      const response = await send({ ...exchange, path: exchange.path.replace('limit=100', 'limit=2') });
      justExpired = response.statusCode === 410;
      if (justExpired) expired++;
      return response;
    };
    const result = await scanWith(client, 'owners');
    t.ok(expired >= 3, `${expired} tokens expired`);
    t.strictSame(result.workloads, (await scanWith(connect(api), 'owners')).workloads);
  });

  function follow(t, options) {
    const [client, stop, errors] = [connect(api), new AbortController(), []];
    const schema = z.object({ metadata: identitySchema });
    const manager = new Manager().add(
      new Informer(client, { schema, onError: (error) => errors.push(error), ...options }),
    );
    const running = manager.run(stop.signal);
    t.teardown(() => (stop.abort(), running.then(() => client.close())));
    return { manager, errors };
  }

  await t.test('an informer reports a list, and then each change to the objects that it selects', async (t) => {
    const path = '/api/v1/namespaces/owners/secrets';
    const create = (name, labels) => api.send('POST', path, { metadata: { name, labels } });
    await Promise.all([create('old', { watched: 'yes' }), create('other')]);
    const events = [];
    const onEvent = ({ type, object }) => events.push(object ? `${type} ${object.metadata.name}` : type);
    const { manager } = follow(t, { resource: SECRETS, labelSelector: 'watched=yes', onEvent });
    t.strictSame(manager.waitingFor(), ['secrets']);
    await waitFor('the list', () => manager.waitingFor().length === 0);
    await Promise.all([create('new', { watched: 'yes' }), create('another')]);
    await api.send('PATCH', `${path}/new`, { stringData: { a: 'b' } });
    await api.send('DELETE', `${path}/old`);
    await waitFor('the deletion', () => events.includes('deleted old'));
    t.strictSame(events, ['list-started', 'listed old', 'list-ended', 'added new', 'modified new', 'deleted old']);
  });

  await t.test('an optional resource holds nothing up while it is undefined, and is followed once it is', async (t) => {
    const resource = { apiVersion: 'wgpolicyk8s.io/v1alpha2', plural: 'policyreports' };
    const [cache, events] = [new Cache(), []];
    const { manager, errors } = follow(t, { resource, optional: true, cache, onEvent: (event) => events.push(event) });
    await waitFor('a second attempt', () => events.length > 1);
    t.strictSame([manager.waitingFor(), errors, cache.synced], [[], [], false]);
    await installReportApi(api);
    await waitFor('the cache to be filled', () => cache.synced);
  });

  await t.test('a scan waits out 429s', async (t) => {
    const everything = { apiGroups: ['*'], resources: ['*'], verbs: ['*'] };
    const kubeconfig = await userWith(api, 'throttled', { '*': [everything] });
    const common = { apiVersion: 'flowcontrol.apiserver.k8s.io/v1', metadata: { name: 'closed' } };
    const limited = { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } };
    const subjects = [{ kind: 'ServiceAccount', serviceAccount: { namespace: 'default', name: 'throttled' } }];
    const rules = [{ subjects, resourceRules: [{ ...everything, resources: ['pods'], namespaces: ['*'] }] }];
    const level = { ...common, kind: 'PriorityLevelConfiguration', spec: { type: 'Limited', limited } };
    const schema = { priorityLevelConfiguration: { name: 'closed' }, matchingPrecedence: 100, rules };
    await api.apply([level, { ...common, kind: 'FlowSchema', spec: schema }]);
    const authorization = `Bearer ${JSON.parse(readFileSync(kubeconfig, 'utf8')).users[0].user.token}`;
    const path = '/api/v1/namespaces/owners/pods';
    // Such a level still admits one request at a time. A request whose body never comes takes that seat.
    let seated;
    await waitFor('requests to be turned away', async () => {
      seated?.destroy();
      const headers = { authorization, 'content-type': 'application/json' };
      seated = request(api.url + path, { method: 'POST', headers, ca: readFileSync(api.caFile) });
      seated.on('error', () => {}).flushHeaders();
      const refused = async () => (await api.request('GET', path, undefined, { authorization })).status === 429;
      return (await waitFor('the seat to be taken', refused, { seconds: 5 })) && !seated.res;
    });
    const rejections = async () =>
      Number(/rejected_requests_total\{.*"closed".*\} (\d+)/.exec(await api.get('/metrics'))[1]);
    const before = await rejections();

    const audit = runAudit(api, ['-n', 'owners'], kubeconfig);
    await waitFor('the audit to be turned away', async () => (await rejections()) > before);
    seated.destroy();
    t.hasStrict(await audit, { code: 1, summary: { workloads: 7, errors: 7 } });
  });
});
