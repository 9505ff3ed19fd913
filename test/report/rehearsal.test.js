import t from 'tap';
import { renderRehearsalText } from '#lib/report/rehearsal.js';
import { recordedStop, stoppedContainer } from '../support/recorded-stops.js';

t.test('an exit code of 0 is drawn as clean only if the rehearsal was', async (t) => {
  const stop = recordedStop('web-rehearsal', [stoppedContainer('app', 1), stoppedContainer('proxy', 30, 'killed')]);
  const report = {
    workload: { kind: 'Pod', name: 'web' },
    stop,
    containers: [],
    findings: [],
    doubts: [],
    outputs: [],
  };
  const wordsFor = (verdict) =>
    renderRehearsalText({ ...report, verdict }, { colour: false, columns: Infinity }, false).match(
      /(?<=\ds {2})\w+$/gm,
    );
  t.strictSame(wordsFor('clean')[0], 'clean');
  t.strictSame(wordsFor('unknown'), ['exited', 'killed']);
  t.strictSame(wordsFor('faulty'), ['exited', 'killed']);
});
