// Runs a script under a real shell in which `sleep` only reports its argument, and adds up the time it would take.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

// A function comes before busybox's own applet, which a program on PATH would not.
// The CPU limit ends a loop that `turn` somehow misses.
// A lane is one concurrent branch: 0.1 is the second half of a pipeline that lane 0 started.
const prelude = `ulimit -t 30
lane=0 turns=0
sleep() { case \${1-} in '' | [!0-9]* | *[!0-9.sm]*) return 1 ;; esac; echo "sleep $lane $1" >&3; }
fork() { echo "sleep $lane 0" >&3; }
turn() { turns=$((turns + 1)); [ $turns -lt 100 ] || { echo cut >&3; kill -KILL -$$; }; }
`;

const units = { s: 1, m: 60 };

function addUp(lines) {
  const clocks = new Map([['0', 0]]);
  const latest = (lanes) => Math.max(...lanes.map((lane) => clocks.get(lane)));
  for (const [, lane, amount] of lines.filter(([word]) => word === 'sleep')) {
    // A lane goes on only once the branches that it started have all ended.
    const branches = [...clocks.keys()].filter((other) => other.startsWith(`${lane}.`));
    const ancestry = [...clocks.keys()].filter((other) => `${lane}.`.startsWith(`${other}.`));
    const now = latest([...ancestry, ...branches]);
    for (const branch of branches) clocks.delete(branch);
    clocks.set(lane, now + parseFloat(amount) * (units[amount.at(-1)] ?? 1));
  }
  return latest([...clocks.keys()]);
}

/** Resolves with `seconds`, and with `cut` if a loop was stopped, in which case the script takes at least that long. */
export async function trueDuration([shell, ...flags], script, env) {
  // Detached, the shell leads a process group of its own, and that is all that `turn` kills.
  const child = spawn(shell, [...flags, '-c', prelude + script], {
    env: { PATH: process.env.PATH, ...env },
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
  });
  const [report] = await Promise.all([text(child.stdio[3]), once(child, 'exit')]);
  const lines = report.split('\n').map((line) => line.split(' '));
  return { seconds: addUp(lines), cut: report.includes('cut') };
}
