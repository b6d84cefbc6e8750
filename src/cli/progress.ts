import { printable } from '../../lib/values/text.js';
import { grouped } from '../../lib/values/wording.js';

/** Milliseconds between redraws on a terminal, and between lines in a log. */
const REDRAW_INTERVAL = 250;
const LOG_INTERVAL = 5000;
const CLEAR_LINE = '\r\x1b[K';

/** Shows on stderr how far `work` has come, and for how long it has run. Quick work shows nothing. */
export async function withProgress<T>(
  label: string,
  work: (report: (done: number, total?: number) => void) => Promise<T>,
): Promise<T> {
  const { stderr } = process;
  const startedAt = performance.now();
  let count = '';
  let isDrawn = false;
  const draw = (): void => {
    const line = printable(`${label}${count} (${Math.round((performance.now() - startedAt) / 1000)}s)`);
    isDrawn = stderr.isTTY;
    stderr.write(isDrawn ? `${CLEAR_LINE}${line}` : `${line}\n`);
  };
  const timer = setInterval(draw, stderr.isTTY ? REDRAW_INTERVAL : LOG_INTERVAL);
  try {
    return await work((done, total) => {
      count = `: ${grouped(done)}${total === undefined ? '' : ` of ${grouped(total)}`}`;
    });
  } finally {
    clearInterval(timer);
    if (isDrawn) stderr.write(CLEAR_LINE);
  }
}
