import { ENGINES, type EngineName } from '../engine.js';
import { median } from '../statistics.js';
import type { Measurement } from '../trial/trial.js';
import type { Workload } from '../workloads/workload.js';

export interface Row {
  workload: Workload;
  /** Each round's measurement, or `void` for an engine that failed in any round. */
  rounds: Partial<Record<EngineName, Measurement[] | 'void'>>;
}

export interface Verdict {
  /** How many times as good as the baseline Cyclone was. Absent where the target is a plain limit. */
  ratio?: number;
  target: string;
  met?: boolean;
}

export function figureOf(
  row: Row | undefined,
  engine: EngineName,
  of: keyof Measurement = 'value',
): number | undefined {
  const rounds = row?.rounds[engine];
  const values = rounds === 'void' ? [] : (rounds ?? []).flatMap((round) => round[of] ?? []);
  return values.length > 0 ? median(values) : undefined;
}

export function enginesIn(rows: Row[]): EngineName[] {
  return (Object.keys(ENGINES) as EngineName[]).filter((engine) => rows.some((row) => engine in row.rounds));
}

export function lowerIsBetter({ method, unit }: Workload): boolean {
  return unit === 'ms' || method.type === 'footprint';
}

export function judge(row: Row, all: Row[]): Verdict | undefined {
  const { target } = row.workload;
  const own = figureOf(row, 'cyclone');
  const cycloneOn = (name: string) =>
    figureOf(
      all.find((other) => other.workload.name === name),
      'cyclone',
    );
  if (!target || own === undefined) return undefined;
  if ('atMost' in target) return { target: `at most ${target.atMost}`, met: own <= target.atMost };

  const [name, baseline] =
    'ofWorkload' in target
      ? [target.ofWorkload, cycloneOn(target.ofWorkload)]
      : [target.of, target.of === 'best peer' ? bestPeer(row) : figureOf(row, target.of)];
  const goal = `${target.times}x ${name}`;
  if (baseline === undefined) return { target: goal };

  const ratio = lowerIsBetter(row.workload) ? baseline / own : own / baseline;
  if (name === 'ideal' && baseline > (cycloneOn('drain') ?? Infinity)) {
    return { ratio, target: 'none: above the no-op rate' };
  }
  return { ratio, target: goal, met: ratio >= target.times };
}

/** Absent if any peer's trial was void, since that one might have been the best. */
function bestPeer(row: Row): number | undefined {
  const figures = enginesIn([row])
    .filter((engine) => ENGINES[engine].peer)
    .map((engine) => figureOf(row, engine));
  if (figures.length === 0 || !figures.every((figure) => figure !== undefined)) return undefined;
  return lowerIsBetter(row.workload) ? Math.min(...figures) : Math.max(...figures);
}

export function formatFigure(value: number): string {
  return value.toLocaleString(
    'en-US',
    value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}
