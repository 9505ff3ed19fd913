// The forecast of a drain, as text and as JSON.
import { formatLongDuration } from '../base/duration.js';
import { groupBy } from '../base/group-by.js';
import { printable, quote } from '../base/text.js';
import {
  manual,
  type Effect,
  type Forecast,
  type NodeForecast,
  type Outcome,
  type PodForecast,
} from '../core/index.js';
import { chain, describeMoment, type Bar } from './bars.js';
import { drawChart, layOut, LEGEND } from './chart.js';
import { findingJson, toJson } from './json.js';
import type { WorkloadResult } from './result.js';
import { paint, wrap, type Terminal } from './terminal.js';
import { workloadLines } from './text.js';
import { count } from './words.js';

const MAX_BARS = 8;

/** Gathers what is said of pods under their workloads, with each finding once. */
function byWorkload(
  pods: readonly PodForecast[],
  effectsOf: (pod: PodForecast) => readonly Effect[],
): WorkloadResult[] {
  const found = pods.flatMap((one) => effectsOf(one).map((effect) => ({ effect, pod: one.pod })));
  return [...groupBy(found, ({ pod }) => pod.owner.uid).values()].map((ofOwner) => {
    const [{ pod }] = ofOwner;
    const findings = [...groupBy(ofOwner, ({ effect }) => `${effect.rule} ${effect.message}`).values()].map((alike) => {
      const [{ effect }] = alike;
      return {
        ...effect,
        since: '0.3' as const,
        path: [],
        remedy: manual(effect.fix),
        pods: alike.map((one) => one.pod.name).sort(),
      };
    });
    return { kind: pod.owner.kind, name: pod.owner.name, namespace: pod.namespace, findings, refused: false };
  });
}

function barOf({ pod, waitsFor, evicted, stop, gone, obstacles }: PodForecast): Bar {
  const { stops, grace } = pod.analysis.timeline;
  const waited = evicted.least + (stop.held?.least ?? 0);
  const hooked = waited + Math.max(0, ...stops.map(({ sigterm }) => sigterm.least));
  const basis = stop.measured
    ? `by its last ${count(stop.measured, 'stop')}`
    : `with a grace of ${formatLongDuration(grace)}`;
  const clauses = [
    ...(waitsFor ? [`takes turns under the budget ${quote(waitsFor)}`] : []),
    ...(stop.held?.greatest ? ['waits for its postStart'] : []),
    `is gone ${describeMoment(gone)}, ${basis}`,
  ];
  const held = obstacles.some(({ severity }) => severity === 'error') ? 'does not go' : 'may not go';
  return {
    label: `${pod.namespace}/${pod.owner.name}`,
    segments: chain([
      ['waiting', waited],
      ['hook', Math.min(hooked, gone.least)],
      ['signalled', gone.least],
      ['maybe', gone.greatest],
    ]),
    marks: [],
    sentence: printable(`${pod.name} ${obstacles.length > 0 ? held : clauses.join('; ')}`),
  };
}

function describeOutcome({ finishes, seconds: { least, greatest } }: Outcome): string {
  if (finishes) return `will finish in ${formatLongDuration(least)} to ${formatLongDuration(greatest)}`;
  return finishes === false ? 'will not finish' : 'may not finish';
}

function nodeLines(node: NodeForecast, terminal: Terminal): string[] {
  const slowest = [...groupBy(node.pods, ({ pod }) => pod.owner.uid).values()].map(([first]) => first);
  const bars = slowest.slice(0, MAX_BARS).map(barOf);
  const more =
    slowest.length > MAX_BARS
      ? [`    and ${count(slowest.length - MAX_BARS, 'more workload')}, none of them slower`]
      : [];
  const section = (heading: string, workloads: readonly WorkloadResult[]): string[] =>
    workloads.length > 0
      ? [paint(terminal, 'underline', heading), ...workloads.flatMap((one) => workloadLines(one, terminal))]
      : [];
  return [
    paint(
      terminal,
      'bold',
      `Node ${node.name} has ${count(node.pods.length, 'pod')} to evict, and ${describeOutcome(node)}.`,
    ),
    ...drawChart(bars, layOut(bars, bars, terminal), terminal),
    ...more,
    '',
    ...section(
      'What holds it up',
      byWorkload(node.pods, ({ obstacles }) => obstacles),
    ),
    ...section(
      'What it costs',
      byWorkload(node.pods, ({ costs }) => costs),
    ),
  ];
}

export function renderForecastText(forecast: Forecast, command: string, terminal: Terminal): string {
  const { nodes, finishes } = forecast;
  const inTurn = nodes.length > 1 ? ` cordons all ${nodes.length} nodes, drains them in turn, and` : '';
  const verdict = wrap(`This command${inTurn} ${describeOutcome(forecast)}:`, 0, terminal.columns);
  return [
    ...nodes.flatMap((node) => nodeLines(node, terminal)),
    ...(nodes.some(({ pods }) => pods.length > 0) ? [paint(terminal, 'dim', LEGEND[0] ?? '')] : []),
    ...verdict.map((line) => paint(terminal, finishes ? 'green' : finishes === null ? 'yellow' : 'red', line)),
    `  ${printable(command)}`,
    '',
  ].join('\n');
}

/** JSON has no Infinity, so a time that nothing limits comes out as null. */
export function renderForecastJson({ finishes, seconds, nodes }: Forecast, command: string): string {
  const findings = nodes.flatMap(({ name, pods }) =>
    byWorkload(pods, ({ obstacles, costs }) => [...obstacles, ...costs]).flatMap((workload) =>
      workload.findings.map((finding) => ({ ...findingJson(finding, workload), node: name })),
    ),
  );
  const podJson = ({ pod, gone }: PodForecast): object => ({ namespace: pod.namespace, name: pod.name, seconds: gone });
  const nodesJson = nodes.map(({ pods, ...node }) => ({ ...node, pods: pods.map(podJson) }));
  return toJson({ version: 1, command, finishes, seconds, nodes: nodesJson, findings });
}
