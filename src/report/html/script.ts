/** Runs in the page. It shows and hides what is already there, and never turns text into elements. */
export const SCRIPT = `
const byId = (id) => document.getElementById(id);

byId('theme').hidden = false;
byId('theme').addEventListener('click', () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
});

const form = byId('filters');
if (form) {
  const [namespace, rule, severity, workload, refused] =
    ['namespace', 'rule', 'severity', 'workload', 'refused'].map(byId);
  const cards = [...document.querySelectorAll('article')].map((card) => ({
    card,
    about: card.dataset,
    items: [...card.querySelector('ul').children].map((item) => ({ item, about: item.dataset })),
  }));
  const allows = (select, value) => select.value === '' || select.value === value;
  const count = (number, noun) => number.toLocaleString('en') + ' ' + noun + (number === 1 ? '' : 's');
  const show = (element, visible) => {
    if (element.hidden === visible) element.hidden = !visible;
  };

  const filter = () => {
    const name = workload.value.trim().toLowerCase();
    let findings = 0;
    let workloads = 0;
    for (const { card, about, items } of cards) {
      const before = findings;
      if (allows(namespace, about.namespace) && about.name.includes(name) &&
          (!refused.checked || 'refused' in about)) {
        for (const finding of items) {
          const matches = allows(rule, finding.about.rule) && allows(severity, finding.about.severity);
          show(finding.item, matches);
          if (matches) findings++;
        }
      }
      show(card, findings > before);
      if (findings > before) workloads++;
    }
    for (const batch of byId('workloads').children) {
      const visible = batch.querySelectorAll('article:not([hidden])').length;
      batch.style.setProperty('--cards', visible);
      show(batch, visible > 0);
    }
    byId('shown').textContent = count(findings, 'finding') + ' in ' + count(workloads, 'workload');
    show(byId('none'), findings === 0);
    if (findings === 0) byId('none').textContent = whyNone(name);
  };

  const clean = JSON.parse(byId('none').dataset.clean);
  const whyNone = (name) => {
    if (cards.some(({ about }) => about.name.includes(name))) return 'No finding matches these filters.';
    const matches = clean.filter((title) => title.includes(name)).length;
    if (matches === 0) return 'No workload of that name was checked.';
    return 'No findings in the ' + count(matches, 'workload') + ' of that name.';
  };

  // The address holds the filters after "#?", so that a view survives a reload and can be sent to someone.
  const fields = [namespace, rule, severity, workload];
  const change = () => {
    filter();
    const query = new URLSearchParams(fields.filter(({ value }) => value).map(({ id, value }) => [id, value]));
    if (refused.checked) query.set('refused', 'yes');
    history.replaceState(null, '', query.size > 0 ? '#?' + query : location.href.split('#')[0]);
    if (byId('findings').getBoundingClientRect().top < 0) byId('findings').scrollIntoView();
  };
  const restore = () => {
    if (!location.hash.startsWith('#?')) return;
    const query = new URLSearchParams(location.hash.slice(2));
    for (const field of fields) field.value = query.get(field.id) ?? '';
    refused.checked = query.has('refused');
    filter();
    byId('findings').scrollIntoView();
  };
  addEventListener('hashchange', restore);

  if (navigator.clipboard) for (const button of document.querySelectorAll('.copy')) button.hidden = false;
  byId('workloads').addEventListener('click', async ({ target }) => {
    if (!target.matches('.copy')) return;
    const copying = navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = await copying.then(() => 'Copied', () => 'The browser refused to copy');
    setTimeout(() => (target.textContent = 'Copy'), 2000);
  });

  form.hidden = false;
  form.addEventListener('input', change);
  form.addEventListener('submit', (event) => event.preventDefault());
  // The fields are cleared only after the event.
  form.addEventListener('reset', () => setTimeout(change));
  document.querySelector('table').addEventListener('click', ({ target }) => {
    if (!target.matches('button')) return;
    form.reset();
    namespace.value = target.dataset.namespace;
    refused.checked = 'refused' in target.dataset;
    change();
    byId('findings').focus();
    byId('findings').scrollIntoView();
  });
  filter();
  restore();
}
`;
