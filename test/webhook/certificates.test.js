import { readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { issue, isValidFor, renewalTime } from '#lib/commands/serve/tls/issue.js';
import { expiryOf, readKeyPair } from '#lib/commands/serve/tls/key-pair.js';
import { localCertificate } from '#lib/commands/serve/tls/local.js';

const NAMES = { cert: 'CERT', key: 'KEY', ca: 'CA' };
const order = { names: ['web.shop.svc', '::1'], lifetimeSeconds: 3000 };
const [one, other] = await Promise.all([issue(order), issue(order)]);

t.test('a certificate is valid for its names and its CA, until it expires', async (t) => {
  const pair = readKeyPair(one, NAMES);
  const now = Date.now();
  t.ok(isValidFor(pair, order.names, now));
  t.ok(Date.parse(pair.leaf.validFrom) < now - 60_000, 'and for a clock that is behind');
  t.notOk(isValidFor(pair, ['web.other.svc'], now));
  t.notOk(isValidFor(pair, order.names, expiryOf(pair.leaf)));
  t.notOk(isValidFor(readKeyPair({ ...one, ca: other.ca }, NAMES), order.names, now));
});

t.test('renewal comes two thirds through the lifetime, sooner if that has been lowered', async (t) => {
  const { leaf } = readKeyPair(one, NAMES);
  const secondsLeft = (lifetime) => (expiryOf(leaf) - renewalTime(leaf, lifetime)) / 1000;
  t.strictSame([3000, 90_000, 30].map(secondsLeft), [1000, 1000, 2980]);
});

t.test('an unusable pair is refused with the part that is at fault', async (t) => {
  const torn = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----';
  t.throws(() => readKeyPair({ ...one, cert: torn }, NAMES), /CERT holds no PEM certificate/);
  t.throws(() => readKeyPair({ ...one, key: one.cert }, NAMES), /KEY holds no unencrypted PEM private key/);
  t.throws(() => readKeyPair({ ...one, key: other.key }, NAMES), /KEY is not the key of CERT/);
  t.throws(() => readKeyPair({ ...one, cert: one.cert + one.ca.slice(0, 200) }, NAMES), /CERT cannot be served/);
  t.throws(() => readKeyPair({ ...one, ca: '' }, NAMES), /CA holds no PEM certificate/);
});

t.test('a local certificate is kept while it fits, and replaced when it does not', async (t) => {
  const folder = t.testdir();
  const make = async (names) => readFileSync((await localCertificate(folder, { ...order, names })).cert, 'utf8');
  const first = await make(['localhost']);
  t.equal(await make(['localhost']), first);
  const renamed = await make(['dev.example']);
  t.not(renamed, first);
  writeFileSync(`${folder}/gracekeeper.key`, 'torn');
  t.not(await make(['dev.example']), renamed);
});
