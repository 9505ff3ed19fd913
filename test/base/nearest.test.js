import t from 'tap';
import { isWithinEdits } from '#lib/base/nearest.js';

t.test('a word is within its edit distance of another, and within no less', async (t) => {
  for (const [from, to, distance] of [
    ['prestop', 'prestop', 0],
    ['prestop', 'prestp', 1],
    ['prestop', 'restop', 1],
    ['prestop', 'prestops', 1],
    ['prestop', 'prostop', 1],
    ['lifecycle', 'lifecylce', 2],
    ['kitten', 'sitting', 3],
    ['', 'ab', 2],
  ]) {
    for (const words of [
      [from, to],
      [to, from],
    ]) {
      const answers = [distance, distance - 1].map((edits) => isWithinEdits(...words, edits));
      t.strictSame(answers, [true, false], words.join(' to '));
    }
  }
});
