// Generates shell scripts. Each comes as `text`, which is analysed, and `traced`, which is run: the same script plus
// the marks that clock.js needs to follow concurrent branches and to cut an endless loop short.
import fc from 'fast-check';

const part = (value, form) => (typeof value === 'object' ? value[form] : value);

/** A template tag that joins both forms of its parts. */
function sh(strings, ...values) {
  const join = (form) => String.raw({ raw: strings }, ...values.map((value) => part(value, form)));
  return { text: join('text'), traced: join('traced') };
}

const mark = (traced) => ({ text: '', traced });
const lane = (index, body) => sh`${mark(`{ lane=$lane.${index}; `)}${body}${mark('; }')}`;
const forking = (body) => sh`${mark('{ fork; ')}${body}${mark('; }')}`;
const repeat = (head, body) => sh`${head}; do ${mark('turn; ')}${body}; done`;

const one = fc.constantFrom;
const build = (arbitraries, make) => fc.tuple(...arbitraries).map((values) => make(...values));
const count = fc.integer({ min: 0, max: 4 });
/** Enough for the analysis to skip some. */
const passes = fc.integer({ min: 0, max: 9 });
const seconds = fc.integer({ min: 1, max: 9 });
const variable = one('i', 'j', 'n');
const comparison = one('-lt', '-le', '-gt', '-ge', '-eq', '-ne');

const plainSleep = build([seconds, one('', '', '', '.5', 's', 'm')], (n, suffix) => `sleep ${n}${suffix}`);
const sleep = fc.oneof(
  { arbitrary: plainSleep, weight: 4 },
  build([variable, seconds], (v, n) => [`$${v}`, `"\${${v}:-${n}}"`, `$((${v} * ${n} + 1))`]).chain((forms) =>
    one(...forms.map((form) => `sleep ${form}`)),
  ),
  one('sleep "$DELAY"', 'sleep ${UNSET:-3}', 'sleep 0'),
);

// Whether a file exists cannot be seen from a manifest, so both answers must be allowed for.
const test = fc.oneof(
  one('true', 'false', ':', '[ -e / ]', '[ -e /no/such/file ]', 'test -n "$DELAY"', '[ -z "$UNSET" ]'),
  one('[ ! $i -gt 1 ]', '[ $i -lt 2 -a $j -lt 2 ]', '[ $n ]', '[ ${n:-0} -eq 0 ]'),
  build([variable, comparison, count], (v, operator, n) => `[ "$${v}" ${operator} ${n} ]`),
  build([variable, one('=', '!='), count], (v, operator, n) => `[ "$${v}" ${operator} ${n} ]`),
);

const assignment = fc.oneof(
  build([one('', '', 'export '), variable, count], (prefix, v, n) => `${prefix}${v}=${n}`),
  build([variable, variable, one('+ 1', '- 1', '+ 2', '% 2')], (v, w, change) => `${v}=$((${w} ${change}))`),
  build([variable], (v) => `${v}=$(expr $${v} + 1)`),
  build([variable], (v) => `: $((${v} += 1))`),
  build([variable], (v) => `unset ${v}`),
  build([variable, count], (v, n) => `: \${${v}:=${n}}`),
  build([variable, count], (v, n) => `eval ${v}=${n}`),
  build([variable, count], (v, n) => `${v}=${n} true`),
  build([variable], (v) => `read ${v} </dev/null`),
);

const jump = one('break', 'continue', 'break 2', 'continue 2', 'exit 0', 'exit 1', 'return 0', 'return 1');

const countedHead = (v) =>
  fc.oneof(
    count.map((n) => `for ${v} in $(seq ${n})`),
    build([count, count], (from, to) => `for ${v} in \`seq ${from} ${to}\``),
    count.map((n) => `for ${v} in $(seq 0 2 ${n})`),
    fc.array(count, { minLength: 1, maxLength: 3 }).map((words) => `for ${v} in ${words.join(' ')}`),
  );

function counterLoop(v, body) {
  const up = (n) => sh`{ ${v}=0; ${repeat(`while [ $${v} -lt ${n} ]`, sh`${body}; ${v}=$((${v} + 1))`)}; }`;
  const down = (n) => sh`{ ${v}=${n}; ${repeat(`until [ "$${v}" -le 0 ]`, sh`${v}=$((${v} - 1)); ${body}`)}; }`;
  const leave = (n) =>
    sh`{ ${v}=0; ${repeat('while :', sh`[ $${v} -ge ${n} ] && break; ${body}; ${v}=$((${v}+1))`)}; }`;
  return [up, down, leave];
}

function bashOnly(list) {
  return [
    build([variable, count, list], (v, n, body) => repeat(`for ((${v} = 0; ${v} < ${n}; ${v}++))`, body)),
    build([variable, count, list], (v, n, body) => repeat(`while ((${v}++ < ${n}))`, body)),
    build([variable, comparison, count], (v, operator, n) => `[[ $${v} ${operator} ${n} ]]`),
    variable.chain((v) => one(`((${v}++))`, `((--${v}))`, `let ${v}=${v}+1`, `${v}+=1`)),
    one('set -o pipefail'),
  ];
}

/** Every command that holds others, which come from `command` and `list`. */
function compounds(command, list) {
  const block = list.map((body) => sh`{ ${body}; }`);
  const condition = fc.oneof({ arbitrary: test, weight: 3 }, block);
  return [
    build([variable.chain(countedHead), list], repeat),
    build([variable, list, fc.nat(2), passes], (v, body, form, n) => counterLoop(v, body)[form](n)),
    build([one('while', 'until'), condition, list], (word, check, body) =>
      repeat(sh`${word} ${mark('turn; ')}${check}`, body),
    ),
    build([variable, list], (v, body) => repeat(`for ${v} in {1..3}`, body)),
    build([count, variable, list], (n, v, body) => sh`{ seq ${n} | ${repeat(`while read ${v}`, body)}; }`),
    build([condition, list], (check, yes) => sh`if ${check}; then ${yes}; fi`),
    build([condition, list, list], (check, yes, no) => sh`if ! ${check}; then ${yes}; else ${no}; fi`),
    build([variable, list, list], (v, a, b) => sh`case "$${v}" in 0|1) ${a} ;; [23]) ${b} ;; esac`),
    build([condition, one('&&', '||'), command], (check, operator, next) => sh`${check} ${operator} ${next}`),
    build([test, one('&&', '||'), jump], (check, operator, leave) => `${check} ${operator} ${leave}`),
    build([block, command, command], (a, b, c) => sh`${a} && ${b} || ${c}`),
    build([condition, list, condition, list], (a, b, c, d) => sh`if ${a}; then ${b}; elif ${c}; then ${d}; fi`),
    build([variable, list], (v, body) => repeat(`for ${v} in $n $DELAY`, body)),
    block.map((body) => sh`{ ! ${body}; }`),
    block.map((body) => sh`${body} >/dev/null 2>&1`),
    list.map((body) => sh`( ${body} )`),
    build([variable, list, count], (v, body, n) => sh`${v}=$( { ${body}; }; echo ${n})`),
    build([block, block], (a, b) => forking(sh`${lane(0, a)} | ${lane(1, b)}`)),
    build([block, block], (a, b) => forking(sh`{ ${lane(0, a)} & ${lane(1, b)} & wait; }`)),
  ];
}

const listOf = (command) =>
  build([fc.array(command, { minLength: 1, maxLength: 3 }), one('; ', '\n')], (parts, separator) =>
    parts.reduce((left, right) => sh`${left}${separator}${right}`),
  );

function lists(depth, { leaves, bash }) {
  const leaf = fc.oneof({ arbitrary: sleep, weight: 6 }, test, { arbitrary: assignment, weight: 2 }, ...leaves);
  let command = leaf;
  for (let level = 0; level < depth; level += 1) {
    const list = listOf(command);
    const nested = fc.oneof(...compounds(command, list), ...(bash ? bashOnly(list) : []));
    command = fc.oneof({ withCrossShrink: true }, leaf, command, { arbitrary: nested, weight: 2 });
  }
  return listOf(command);
}

/** Any script. With `bash`, also what only bash understands. */
export function scripts({ bash = false } = {}) {
  const options = one('set -e', 'set +e', 'set -u', 'trap "sleep 3" EXIT', 'set -- 1 2', 'sleep $#');
  const body = lists(1, {
    bash,
    leaves: [jump, one('sleep $1', 'sleep "$@"', 'local i=2', 'local n', 'shift', 'set -e')],
  });
  const main = lists(3, { bash, leaves: [fc.oneof(jump, options), one('step', 'i=3 step', 'step 2', 'step "$i"')] });
  const start = one('', 'i=0; j=1; n=2; ', 'set -e; i=0; j=1; n=2; ');
  return build([start, fc.option(body), main], (start, body, main) =>
    body === null ? sh`${start}step() { :; }; ${main}` : sh`${start}step() { ${body}; }; ${main}`,
  );
}

/** Scripts whose duration follows from their text alone: sleeps in counted loops, subshells and jobs. */
export function countedScripts() {
  let list = listOf(plainSleep);
  for (const v of ['i', 'j']) {
    const block = list.map((body) => sh`{ ${body}; }`);
    list = listOf(
      fc.oneof(
        { withCrossShrink: true },
        plainSleep,
        build([countedHead(v), list], repeat),
        build([list, fc.nat(2), passes], (body, form, n) => counterLoop(v, body)[form](n)),
        list.map((body) => sh`( ${body} )`),
        build([block, block], (a, b) => forking(sh`{ ${lane(0, a)} & ${lane(1, b)} & wait; }`)),
      ),
    );
  }
  return list.map((body) => sh`${body}`);
}
