// Runs in the report. It shows and hides what is already there, and never turns text into elements.
const byId = (id) => document.getElementById(id);
const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

const FIRST_NAMESPACES = 10;
const SHORT_KINDS = { sts: 'statefulset', ds: 'daemonset', rs: 'replicaset', cj: 'cronjob', dc: 'deploymentconfig' };

function show(element, visible) {
  if (element.hidden === visible) element.hidden = !visible;
}

/** Whether a word is a kind as kubectl takes it: `deployment`, `deploy`, `deployments.apps` or `sts`. */
function namesKind(word, kind) {
  const type = word.split('.')[0];
  return type !== '' && (`${kind}s`.startsWith(type) || SHORT_KINDS[type] === kind);
}

/** Every word of a search must be found. Before a slash stands a kind, or the whole name of a namespace. */
function matchesSearch(words, workload) {
  const [kind, namespace, name] = [workload.kind, workload.namespace, workload.name].map((text) => text.toLowerCase());
  return words.every((word) => {
    const qualifiers = word.split('/');
    const last = qualifiers.pop();
    if (qualifiers.length === 0) return [kind, namespace, name].some((text) => text.includes(last));
    return name.includes(last) && qualifiers.every((one) => one === '' || one === namespace || namesKind(one, kind));
  });
}

/** The address holds the view after `#?`. A plain anchor, which also works with no script, is a view too. */
function viewOf(hash) {
  if (hash.startsWith('#?')) return new URLSearchParams(hash.slice(2));
  if (hash.length < 2) return new URLSearchParams();
  return new URLSearchParams({ [hash.startsWith('#finding-') ? 'finding' : 'at']: hash.slice(1) });
}

function setUpFilters(form) {
  const fields = ['namespace', 'rule', 'severity', 'workload'].map(byId);
  const cards = [...document.querySelectorAll('article')].map((card) => [card, card.querySelectorAll('li[id]')]);
  const unlisted = JSON.parse(byId('absent').dataset.workloads);

  function filter(view) {
    const allows = (key, value) => !view.has(key) || view.get(key) === value;
    const words = (view.get('workload') ?? '').toLowerCase().split(/\s+/).filter(Boolean);
    const isWanted = (workload) =>
      allows('namespace', workload.namespace) &&
      (!view.has('refused') || 'refused' in workload) &&
      matchesSearch(words, workload);
    const shown = { findings: 0, workloads: 0, wanted: 0 };
    for (const [card, items] of cards) {
      const wanted = isWanted(card.dataset);
      let visible = 0;
      for (const item of wanted ? items : []) {
        const { rule, severity } = item.dataset;
        show(item, allows('finding', item.id) && allows('rule', rule) && allows('severity', severity));
        item.classList.toggle('marked', item.id === view.get('finding'));
        if (!item.hidden) visible++;
      }
      show(card, visible > 0);
      shown.findings += visible;
      shown.workloads += Number(visible > 0);
      shown.wanted += Number(wanted);
    }
    for (const batch of byId('workloads').children) {
      const visible = batch.querySelectorAll('article:not([hidden])').length;
      batch.style.setProperty('--cards', visible);
      show(batch, visible > 0);
    }
    byId('shown').textContent = `${count(shown.findings, 'finding')} in ${count(shown.workloads, 'workload')}`;
    const isNarrowed = words.length > 0 || view.has('refused') || (view.has('namespace') && shown.wanted === 0);
    explainAbsence(view, shown, isNarrowed ? unlisted.filter(isWanted) : []);
  }

  /** Names the workloads that match and have no card, and says why the list is empty if it is. */
  function explainAbsence(view, { findings, wanted }, matching) {
    const sentences = matching.slice(0, 3).map(({ sentence }) => sentence);
    if (matching.length > 3) sentences.push(`Nothing is listed for ${count(matching.length - 3, 'other workload')}.`);
    if (findings === 0 && view.has('finding')) sentences.push('This report does not have the finding of that link.');
    else if (findings === 0 && wanted > 0) sentences.push('No finding matches these filters.');
    else if (findings === 0 && matching.length === 0) sentences.push('No workload that was checked matches.');
    byId('absent').textContent = sentences.join(' ');
    show(byId('absent'), sentences.length > 0);
  }

  function change() {
    const view = new URLSearchParams(fields.filter(({ value }) => value).map(({ id, value }) => [id, value]));
    if (byId('refused').checked) view.set('refused', 'yes');
    filter(view);
    history.replaceState('seen', '', view.size > 0 ? `#?${view}` : location.href.split('#')[0]);
    if (byId('findings').getBoundingClientRect().top < 0) byId('findings').scrollIntoView();
  }

  function restore() {
    const view = viewOf(location.hash);
    for (const field of fields) {
      const value = view.get(field.id) ?? '';
      // A link may name a namespace or a rule that no longer has findings.
      if (field.options && ![...field.options].some((option) => option.value === value))
        field.add(new Option(value, value));
      field.value = value;
    }
    byId('refused').checked = view.has('refused');
    filter(view);
    // After Back, the browser returns to where the reader was.
    if (view.size > 0 && history.state !== 'seen') {
      const target = byId(view.get('at')) ?? byId('findings');
      target.focus();
      target.scrollIntoView();
    }
    history.replaceState('seen', '');
  }

  // A link to a place in the page keeps the filters.
  document.addEventListener('click', (event) => {
    const at = viewOf(event.target.closest('a')?.hash ?? '').get('at');
    if (at === null) return;
    event.preventDefault();
    const view = viewOf(location.hash);
    view.set('at', at);
    history.pushState(null, '', `#?${view}`);
    restore();
  });
  form.hidden = false;
  form.addEventListener('input', change);
  form.addEventListener('submit', (event) => event.preventDefault());
  // The fields are cleared only after the event.
  form.addEventListener('reset', () => setTimeout(change));
  addEventListener('hashchange', restore);
  restore();
}

function setUpCopying() {
  for (const button of document.querySelectorAll('.copy')) button.hidden = false;
  document.addEventListener('click', ({ target }) => {
    if (!target.matches('.copy')) return;
    // A page that is served over plain HTTP has no navigator.clipboard, and this works everywhere.
    getSelection().selectAllChildren(target.previousElementSibling);
    target.textContent = document.execCommand('copy') ? 'Copied' : 'Selected: copy it with your keyboard';
    setTimeout(() => (target.textContent = 'Copy'), 2000);
  });
}

function setUpNamespaces() {
  const rest = [...document.querySelectorAll('#namespaces tbody tr')].slice(FIRST_NAMESPACES);
  if (rest.length === 0) return;
  const showAll = (visible) => {
    for (const row of rest) show(row, visible);
    show(byId('more'), !visible);
  };
  byId('more').textContent = `Show ${count(rest.length, 'more namespace')}`;
  byId('more').addEventListener('click', () => showAll(true));
  addEventListener('beforeprint', () => showAll(true));
  showAll(false);
}

byId('theme').hidden = false;
byId('theme').addEventListener('click', () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = isDark ? 'light' : 'dark';
});
setUpNamespaces();
setUpCopying();
if (byId('filters')) setUpFilters(byId('filters'));
