import { ENGINES, type EngineName } from '../engine.js';
import { enginesIn, figureOf, formatFigure, judge, type Row } from './results.js';

/** The medians as a Markdown table, aligned to be read in a terminal too. `all` supplies the baselines. */
export function table(rows: Row[], all: Row[]): string {
  const engines = enginesIn(rows);
  const head = [
    'Workload',
    ...engines.map((engine) => ENGINES[engine].title),
    'Ratio',
    'Target',
    'Met',
    'WAL bytes a step',
  ];
  const body = rows.map((row) => {
    const { ratio, target = '', met } = judge(row, all) ?? {};
    const wal = figureOf(row, 'cyclone', 'walBytesPerStep');
    return [
      `${row.workload.title}, ${row.workload.unit}`,
      ...engines.map((engine) => cell(row, engine)),
      ratio === undefined ? '' : `${ratio.toFixed(2)}x`,
      target,
      met === undefined ? '' : met ? 'yes' : 'no',
      wal === undefined ? '' : formatFigure(wal),
    ];
  });

  const isUsed = (_: string, column: number) => body.some((cells) => cells[column]);
  return aligned(
    head.filter(isUsed),
    body.map((cells) => cells.filter(isUsed)),
  );
}

function aligned(head: string[], body: string[][]): string {
  const widths = head.map((title, column) =>
    Math.max(title.length, ...body.map((cells) => cells[column]!.length)),
  );
  const rule = widths.map((width, column) =>
    column === 0 ? '-'.repeat(width) : `${'-'.repeat(width - 1)}:`,
  );
  const pad = (text: string, column: number) =>
    column === 0 ? text.padEnd(widths[0]!) : text.padStart(widths[column]!);
  return [head, rule, ...body].map((cells) => `| ${cells.map(pad).join(' | ')} |`).join('\n');
}

function cell(row: Row, engine: EngineName): string {
  if (row.rounds[engine] === 'void') return 'void';
  const figure = figureOf(row, engine);
  return figure === undefined ? '' : formatFigure(figure);
}
