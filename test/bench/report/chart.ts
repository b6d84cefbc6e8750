import { ENGINES } from '../engine.js';
import { enginesIn, figureOf, formatFigure, lowerIsBetter, type Row } from './results.js';

const PANEL = { width: 440, label: 120, bar: 230, line: 19, heading: 52 };
const MARGIN = 20;

/** An SVG with a panel of bars for each workload, two panels abreast, each on its own scale from zero. */
export function chart(rows: Row[]): string {
  const panelHeight = PANEL.heading + PANEL.line * Math.max(...rows.map((row) => enginesIn([row]).length));
  const width = 2 * PANEL.width + 2 * MARGIN;
  const height = Math.ceil(rows.length / 2) * panelHeight + MARGIN;
  const panels = rows.map((row, n) => {
    const position = `${MARGIN + (n % 2) * PANEL.width} ${MARGIN + Math.floor(n / 2) * panelHeight}`;
    return `<g transform="translate(${position})">\n${panel(row)}\n</g>`;
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">`,
    '<title>Cyclone beside other engines, by workload</title>',
    `<rect width="${width}" height="${height}" rx="8" fill="#ffffff"/>`,
    ...panels,
    '</svg>\n',
  ].join('\n');
}

function panel(row: Row): string {
  const { title, unit } = row.workload;
  const direction = lowerIsBetter(row.workload) ? 1 : -1;
  const bars = enginesIn([row])
    .map((engine) => ({ engine, figure: figureOf(row, engine) ?? 0 }))
    .sort((a, b) => direction * (a.figure - b.figure));
  const longest = Math.max(...bars.map(({ figure }) => figure));
  return [
    `<text y="10" font-size="13" font-weight="600">${title}</text>`,
    `<text y="26" fill="#59636e">${unit}, ${direction > 0 ? 'lower' : 'higher'} is better</text>`,
    ...bars.map(({ engine, figure }, n) => {
      const y = 34 + n * PANEL.line;
      const length = Math.max(1, Math.round((PANEL.bar * figure) / longest));
      return (
        `<text x="${PANEL.label - 8}" y="${y + 11}" text-anchor="end">${ENGINES[engine].title}</text>` +
        `<rect x="${PANEL.label}" y="${y}" width="${length}" height="14" rx="2" fill="${engine === 'cyclone' ? '#0969da' : '#afb8c1'}"/>` +
        `<text x="${PANEL.label + length + 6}" y="${y + 11}">${formatFigure(figure)}</text>`
      );
    }),
  ].join('\n');
}
