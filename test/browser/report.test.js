import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { evaluate } from '#lib/index.js';
import { rules } from '#lib/core/index.js';
import { renderHtml } from '#lib/report/html/page.js';
import { launchBrowser } from '../support/browser.js';
import { example, folderWith, gracekeeper } from '../support/cli.js';
import { recordedStop, stoppedContainer } from '../support/recorded-stops.js';
import { requireTools } from '../support/tools.js';
import { contextOf, pod, read, sh } from '../support/workloads.js';

t.setTimeout(300_000);
if (requireTools(t, ['chromium'])) await testPages();

async function testPages() {
  const browser = await launchBrowser();
  t.teardown(() => browser.close());
  const check = async (args, options) => (await gracekeeper(['check', '--format', 'html', ...args], options)).stdout;
  const examples = await check(['examples', '--exclude', 'tutorial']);
  const cards = (page) => page.locator('article:visible h3').allTextContents();

  /** Opens a page from a file, as its readers do, and holds it to loading nothing and raising no error. */
  async function open(t, html, options) {
    const url = pathToFileURL(join(folderWith(t, { 'report.html': html }), 'report.html')).href;
    const page = await browser.newPage(options);
    page.setDefaultTimeout(120_000);
    page.on('request', (request) => request.url() === url || t.fail(`loads ${request.url()}`));
    page.on('pageerror', (error) => t.fail(error.message));
    page.on('console', (message) => t.fail(message.text()));
    t.teardown(() => page.close());
    await page.goto(url);
    return page;
  }

  t.test('it shows totals, refusals by namespace, and each finding with its fix, even with no script', async (t) => {
    const page = await open(t, examples, { javaScriptEnabled: false });
    t.strictSame((await page.locator('.totals dd').allTextContents()).slice(0, 4), ['5', '3', '3', '1']);
    t.match(await page.locator('tr', { hasText: 'shop' }).innerText(), /shop\s+Deployment storefront\s+2\s+1\s+1/);
    t.match(await page.locator('tr', { hasText: 'identity' }).innerText(), /identity\s+Nothing/);
    const card = await page.locator('article', { hasText: 'storefront' }).textContent();
    t.match(card, /enforce would refuse it[^]*prestop-over-grace[^]*line 21[^]*\nterminationGracePeriodSeconds: \d+/);
  });

  t.test('the stop timeline is drawn to scale', async (t) => {
    const bar = (await open(t, examples)).locator('article', { hasText: 'checkout' }).locator('.bar svg').first();
    await bar.scrollIntoViewIfNeeded();
    const [whole, hook] = [await bar.boundingBox(), await bar.locator('.hook').boundingBox()];
    t.equal(Math.round((45 * hook.width) / whole.width), 15);
  });

  t.test('measured stops are on the scale of the prediction, and one of unknown length has no bar', async (t) => {
    const { timeline } = evaluate(read(pod({ grace: 30 })), contextOf());
    const stops = [
      recordedStop('a', [stoppedContainer('web', 15), stoppedContainer('mesh', 4)]),
      recordedStop('b', [stoppedContainer('web', 40, 'killed')]),
      recordedStop('c', [stoppedContainer('web', null, 'unknown')]),
    ];
    const findings = [
      { rule: 'hook-failed', severity: 'warning', message: '', fix: '', path: [], remedy: { kind: 'manual' } },
    ];
    const workloads = [timeline, 'too-large', undefined].map((timeline) => ({
      kind: 'Job',
      name: 'a',
      findings,
      timeline,
      stops,
    }));
    const result = { command: 'audit', subject: '', time: new Date(), workloads, skipped: 0, problems: [] };
    const page = await open(t, renderHtml(result, rules));
    for (const card of await page.locator('article').all()) {
      await card.scrollIntoViewIfNeeded();
      const axis = await card.locator('.axis').boundingBox();
      const boxes = await Promise.all(
        (await card.locator('.signalled, .measured rect').all()).map((one) => one.boundingBox()),
      );
      const ends = boxes.map(({ x, width }) => Math.round((40 * (x + width - axis.x)) / axis.width));
      t.strictSame(ends, (await card.locator('.bar').count()) > 0 ? [30, 15, 40, 4] : [15, 40, 4]);
      t.strictSame(await card.locator('.measured p').allTextContents(), [
        'web, measured 3 stops: 1 killed, 1 unknown, 1 clean; took 15s to 40s',
        'mesh, measured 1 stop: 1 clean; took 4s',
      ]);
    }
    t.equal(await page.locator('.bar').count(), 1);
  });

  t.test('the filters combine, and clear', async (t) => {
    const page = await open(t, examples);
    await page.getByLabel('Namespace', { exact: true }).selectOption('shop');
    t.strictSame(await cards(page), ['Deployment shop/storefront', 'Deployment shop/checkout']);
    await page.getByLabel('Severity').selectOption('warning');
    t.strictSame(await cards(page), ['Deployment shop/checkout']);
    t.equal(await page.locator('article li:visible').count(), 1);
    await page.getByLabel('Rule').selectOption('prestop-over-grace');
    t.ok(await page.getByText('No finding matches').isVisible());
    await page.getByRole('button', { name: 'Clear' }).click();
    await page.getByText(/in 4 workloads/).waitFor();
    await page.getByLabel('Workload name').fill('BROK');
    t.strictSame(await cards(page), ['StatefulSet messaging/broker']);
  });

  const drain = (namespace, name) =>
    example('slow-drain').replace('storefront', name).replace('namespace: shop', `namespace: ${namespace}`);
  const graceful = (namespace, name) =>
    example('graceful').replace('accounts', name).replace('namespace: identity', `namespace: ${namespace}`);
  const cwd = folderWith(t, {
    'a.yaml': [
      drain('billing', 'api'),
      drain('billing', 'api-v2'),
      drain('preprod', 'web'),
      graceful('prod', 'web'),
    ].join('---\n'),
    'b.yaml': [drain('billing', 'api'), drain('billing', 'api')].join('---\n'),
  });
  const alike = await check(['.'], { cwd });
  const hashOf = (page) => decodeURIComponent(new URL(page.url()).hash);
  const reopen = async (page, hash) => (await page.goto(page.url().split('#')[0] + hash), page.reload());

  t.test('a link opens and marks exactly its finding, also for one name in two files', async (t) => {
    const page = await open(t, alike);
    const links = await page.getByRole('link', { name: 'link' }).evaluateAll((all) => all.map(({ hash }) => hash));
    t.equal(new Set(links).size, 5);
    const idsOf = (selector) => page.locator(selector).evaluateAll((all) => all.map(({ id }) => `#${id}`));
    for (const link of links) {
      await reopen(page, link);
      t.strictSame([await idsOf('article li:visible'), await idsOf('.marked:visible')], [[link], [link]]);
    }
    await reopen(page, '#finding-0123');
    t.strictSame(await cards(page), []);
    t.equal(await page.locator('#absent').innerText(), 'This report does not have the finding of that link.');
  });

  t.test("a rule's name and the skip link keep the filters, and Back undoes a link", async (t) => {
    const page = await open(t, examples);
    await page.getByLabel('Namespace', { exact: true }).selectOption('shop');
    await page.getByRole('link', { name: 'prestop-over-grace' }).click();
    t.equal(hashOf(page), '#?namespace=shop&at=rule-prestop-over-grace');
    t.equal(await page.locator(':focus').getAttribute('id'), 'rule-prestop-over-grace');
    await page.getByRole('link', { name: 'Skip to the findings' }).press('Enter');
    t.equal(hashOf(page), '#?namespace=shop&at=findings');
    await page.getByRole('link', { name: 'link' }).first().click();
    await page.getByText('1 finding in 1 workload').waitFor();
    await page.goBack();
    await page.getByText(/in 2 workloads/).waitFor();
    t.equal(await page.getByLabel('Namespace', { exact: true }).inputValue(), 'shop');

    const unfiltered = await open(t, examples);
    await unfiltered.getByRole('link', { name: 'link' }).first().click();
    await unfiltered.getByText('1 finding in 1 workload').waitFor();
    await unfiltered.goBack();
    await t.resolves(unfiltered.getByText(/in 4 workloads/).waitFor());
  });

  t.test('a link to a namespace or a rule that has no findings shows none', async (t) => {
    const page = await open(t, examples);
    for (const [hash, answer] of [
      ['#?namespace=identity', 'Deployment identity/accounts has no findings.'],
      ['#?namespace=gone', 'No workload that was checked matches.'],
      ['#?rule=hook-malformed', 'No finding matches these filters.'],
    ]) {
      await reopen(page, hash);
      t.strictSame([await cards(page), await page.locator('#absent').innerText()], [[], answer]);
    }
  });

  t.test('a search takes what kubectl takes, names a clean workload, and survives a reload', async (t) => {
    const page = await open(t, alike);
    const clean = 'Deployment prod/web has no findings.';
    for (const [search, found, answer] of [
      ['deployment/api-v2', ['Deployment billing/api-v2'], ''],
      ['deploy/api-v2', ['Deployment billing/api-v2'], ''],
      ['Deployment billing/api-v2', ['Deployment billing/api-v2'], ''],
      ['sts/api-v2', [], 'No workload that was checked matches.'],
      ['prod/web', [], clean],
      ['web', ['Deployment preprod/web'], clean],
    ]) {
      await page.getByLabel('Workload name').fill(search);
      await page.reload();
      t.strictSame([await cards(page), await page.locator('#absent').textContent()], [found, answer], search);
    }
  });

  t.test('it says what the baseline, an annotation or the policy has left out', async (t) => {
    const ignoring = drain('shop', 'ignoring').replace(
      'metadata:',
      'metadata:\n  annotations: {gracekeeper.dev/ignore: prestop-over-grace}',
    );
    const cwd = folderWith(t, {
      'old.yaml': [drain('shop', 'accepted'), ignoring, drain('legacy', 'exempt')].join('---\n'),
      'new.yaml': drain('bank', 'new'),
      policy: 'exemptions: {namespaces: [legacy]}',
    });
    await check(['old.yaml', '--policy=policy', '--write-baseline=baseline'], { cwd });
    const page = await open(
      t,
      await check(['old.yaml', 'new.yaml', '--policy=policy', '--baseline=baseline'], { cwd }),
    );
    t.match(
      await page.locator('.left-out').innerText(),
      /ignored by an annotation or the policy\. 1 finding in the baseline\./,
    );
    await page.getByRole('link', { name: 'Deployment accepted (in the baseline)' }).click();
    await page.getByText('Deployment shop/accepted has 1 finding in the baseline.').waitFor();
    await reopen(page, '#?workload=ignoring');
    t.equal(
      await page.locator('#absent').innerText(),
      'Deployment shop/ignoring has 1 finding ignored by an annotation or the policy.',
    );
    await reopen(page, '#?workload=exempt');
    t.equal(
      await page.locator('#absent').innerText(),
      'Deployment legacy/exempt is in an exempt namespace, and was not checked.',
    );
  });

  t.test('it gives the true reason for a longer grace period, and for an error that is admitted', async (t) => {
    const owner = { apiVersion: 'example.com/v1', kind: 'App', name: 'a', uid: 'a', controller: true };
    const owned = pod({
      preStop: sh('sleep 45'),
      postStart: sh('/warm'),
      labels: { 'gracekeeper.dev/inject': 'enabled', 'gracekeeper.dev/drain-delay': '5s' },
    });
    owned.metadata.ownerReferences = [owner];
    const card = await (
      await open(t, await check(['-'], { input: JSON.stringify(owned) }))
    )
      .locator('article')
      .innerText();
    t.match(card, /a grace period of 35s: its own 30s, and 5s that injection adds/);
    t.match(card, /Enforce would admit it, because a controller owns this object/);
  });

  t.test("an audit's page leads with the pods that are in trouble", async (t) => {
    const finding = { message: 'It was killed.', fix: '', path: [], remedy: { kind: 'manual' } };
    const workloads = [
      {
        kind: 'Job',
        namespace: 'bank',
        name: 'a',
        refused: true,
        findings: [{ ...finding, rule: 'hook-malformed', severity: 'error' }],
      },
      {
        kind: 'Job',
        namespace: 'shop',
        name: 'b',
        findings: [{ ...finding, rule: 'killed-at-end-of-grace', severity: 'warning', restsOn: 'stops' }],
      },
    ];
    const page = await open(
      t,
      renderHtml({ command: 'audit', subject: '', time: new Date(), workloads, skipped: 0, problems: [] }, rules),
    );
    t.equal(await page.locator('main > :first-child').innerText(), 'Pods are in trouble\nJob shop/b\nIt was killed.');
    t.strictSame(await page.locator('tbody th').allTextContents(), ['shop', 'bank']);
    t.strictSame([await cards(page), await page.locator('.ready').count()], [['Job shop/b', 'Job bank/a'], 0]);
  });

  t.test('a fix can be copied, also from a page that is served over plain HTTP', async (t) => {
    const page = await browser.newPage();
    t.teardown(() => page.close());
    // Playwright answers the request itself. A loopback address would count as secure.
    await page.route('**', (route) => route.fulfill({ contentType: 'text/html', body: examples }));
    await page.goto('http://report.invalid/');
    t.equal(await page.evaluate('isSecureContext'), false);
    await page.locator('article', { hasText: 'storefront' }).getByRole('button', { name: 'Copy' }).click();
    await page.getByText('Copied').waitFor();
    await page.getByLabel('Workload name').press('ControlOrMeta+V');
    t.match(await page.getByLabel('Workload name').inputValue(), /terminationGracePeriodSeconds: 55$/);
  });

  t.test('it works by keyboard alone', async (t) => {
    const page = await open(t, examples);
    const focused = () => page.locator(':focus').evaluate((element) => element.id || element.textContent);
    await page.keyboard.press('Tab');
    t.equal(await focused(), 'Skip to the findings');
    for (let step = 0; step < 20 && (await focused()) !== 'Deployment storefront'; step++)
      await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await page.getByText('in 1 workload').waitFor();
    t.strictSame(await cards(page), ['Deployment shop/storefront']);
    await page.keyboard.press('Tab');
    t.equal(await focused(), 'namespace');
    await page.keyboard.press('ArrowUp');
    t.strictSame(await cards(page), ['StatefulSet messaging/broker']);
  });

  t.test('it follows the light or dark of the system, can be switched, and fits a phone', async (t) => {
    const page = await open(t, examples, { colorScheme: 'dark', viewport: { width: 375, height: 700 } });
    const red = () => page.evaluate('Number(/\\d+/.exec(getComputedStyle(document.body).backgroundColor))');
    t.ok((await red()) < 50);
    await page.getByRole('button', { name: 'Light or dark' }).click();
    t.ok((await red()) > 200);
    t.equal(await page.evaluate('document.documentElement.scrollWidth'), 375);
  });

  t.test('names and messages stay text', async (t) => {
    const text = `"'></script></title><img src=x> &amp;`;
    const remedy = { kind: 'safe', edits: [{ op: 'set', path: [text, text], value: text }] };
    const findings = [
      { rule: 'hook-failed', severity: 'warning', message: text, fix: text, path: [text], pods: [text], remedy },
    ];
    const stops = [recordedStop(text, [stoppedContainer(text, 1)])];
    const workloads = [{ kind: text, name: text, namespace: text, file: text, refused: true, findings, stops }];
    const result = {
      command: 'audit',
      subject: text,
      time: new Date(),
      workloads,
      skipped: 0,
      problems: [{ message: text }],
    };
    const page = await open(t, renderHtml(result, rules));
    t.equal(await page.locator('img').count(), 0);
    t.equal(await page.title(), `Gracekeeper audit: ${text}`);
    t.match(await page.locator('.problems').innerText(), `was not scanned, and is not known to be clean.\n\n${text}`);
    await page.locator('tbody th a').click();
    t.strictSame(await cards(page), [`${text} ${text}/${text}`]);
  });

  t.test('a clean result says so', async (t) => {
    t.ok(
      await (await open(t, await check(['examples/graceful.yaml']))).getByText('No findings in 1 workload').isVisible(),
    );
  });

  t.test('of 5,000 findings, all can be reached and only those in view are laid out', async (t) => {
    const input = Array.from({ length: 5000 }, (_, index) =>
      example('slow-drain')
        .replace('storefront', `web-${index}`)
        .replace('namespace: shop', `namespace: team-${index % 50}`),
    ).join('---\n');
    const page = await open(t, await check(['-'], { input }));
    t.equal(await page.locator('output').textContent(), '5,000 findings in 5,000 workloads');
    const drawn = (figures) =>
      figures.filter((figure) => figure.checkVisibility({ contentVisibilityAuto: true })).length;
    t.ok((await page.locator('figure').evaluateAll(drawn)) < 100);
    t.equal(await page.locator('tbody tr:visible').count(), 10);
    t.equal(await page.locator('#more').textContent(), 'Show 40 more namespaces');
    await page.locator('#more').click();
    t.equal(await page.locator('tbody tr:visible').count(), 50);
    await page.locator('#namespace').selectOption('team-49');
    t.equal(await page.locator('output').textContent(), '100 findings in 100 workloads');
  });
}
