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
import { contextOf, pod, read } from '../support/workloads.js';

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

  t.test('a view has an address, and a search tells a clean workload from an unknown one', async (t) => {
    const page = await open(t, examples);
    await page.getByLabel('Workload name').fill('shop/storefront');
    await page.reload();
    t.strictSame(await cards(page), ['Deployment shop/storefront']);
    await page.getByLabel('Workload name').fill('identity/');
    t.equal(await page.locator('#none').innerText(), 'No findings in the 1 workload of that name.');
    await page.getByLabel('Workload name').fill('nowhere');
    t.equal(await page.locator('#none').innerText(), 'No workload of that name was checked.');
    await page.getByRole('button', { name: 'Clear' }).click();
    await page.locator('article', { hasText: 'broker' }).getByRole('link', { name: 'link' }).first().click();
    await page.getByText(/in 1 workload$/).waitFor();
    t.strictSame(await cards(page), ['StatefulSet messaging/broker']);
  });

  t.test('a fix can be copied', async (t) => {
    const page = await open(t, examples, { permissions: ['clipboard-read', 'clipboard-write'] });
    await page.locator('article', { hasText: 'storefront' }).getByRole('button', { name: 'Copy' }).click();
    await page.getByText('Copied').waitFor();
    t.match(await page.evaluate('navigator.clipboard.readText()'), /\nterminationGracePeriodSeconds: 55\n$/);
  });

  t.test('it works by keyboard alone', async (t) => {
    const page = await open(t, examples);
    const focused = () => page.locator(':focus').evaluate((element) => element.id || element.textContent);
    await page.keyboard.press('Tab');
    t.equal(await focused(), 'Skip to the findings');
    for (let step = 0; step < 20 && (await focused()) !== 'Deployment storefront'; step++)
      await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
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
    await page.locator('tbody th button').click();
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
    await page.locator('#namespace').selectOption('team-49');
    t.equal(await page.locator('output').textContent(), '100 findings in 100 workloads');
  });
}
