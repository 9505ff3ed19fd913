import t from 'tap';
import { progressLine } from '#lib/cli/progress.js';

function written(stream, text) {
  let output = '';
  progressLine({ ...stream, write: (chunk) => (output += chunk) })(text);
  return output;
}

t.test('progress is one line on a terminal, and nothing elsewhere', async (t) => {
  process.env.TERM = 'xterm';
  t.equal(written({ isTTY: true, columns: 13 }, 'Reading pods: 500'), '\r\u001b[KReading pods');
  t.equal(written({ isTTY: true }, 'a\u001b[2J'), '\r\u001b[Ka\\u001b[2J');
  t.equal(written({}, 'Reading pods: 500'), '');
  process.env.TERM = 'dumb';
  t.equal(written({ isTTY: true }, 'Reading pods: 500'), '');
});
