import type { Registry } from '../../registry/registry.js';
import { counted } from '../../values/wording.js';
import { InputJudge, type ExpectedInput } from './input-judge.js';
import { SAMPLES, type CheckOptions, type Finding } from './report.js';

const SHOWN_FIELDS = 10;

/** Whether an input is in a step's row already, or will be built for a node that its run has not reached. */
export type Origin = 'stored' | 'upcoming';

interface Tally {
  readonly code: 'invalid-input' | 'lost-field';
  readonly kind: string;
  readonly origin: Origin;
  count: number;
  readonly runIds: Set<string>;
  readonly fields: Set<string>;
}

/** Tries any number of inputs against this build, and keeps only counts and a few samples. */
export class InputAudit {
  checked = 0;
  /** For the kinds that have a schema or an upgrade. */
  readonly judges = new Map<string, InputJudge>();
  readonly #tallies = new Map<string, Tally>();
  readonly #dropped: ReadonlyMap<string, readonly string[]>;

  constructor(registry: Registry, { droppedFields = {} }: CheckOptions) {
    this.#dropped = new Map(Object.entries(droppedFields));
    for (const { kind, settings, upgrade } of registry.served.values()) {
      if (settings.input || upgrade) this.judges.set(kind, new InputJudge(settings.input, upgrade));
    }
  }

  async add(kind: string, origin: Origin, runId: string, input: ExpectedInput): Promise<void> {
    const { invalid, lost } = await this.judges.get(kind)!.judge(input);
    this.checked++;
    this.#note({ code: 'invalid-input', kind, origin }, runId, invalid);
    this.#note({ code: 'lost-field', kind, origin }, runId, this.unintended(kind, lost));
  }

  unintended(kind: string, lost: readonly string[]): string[] {
    return lost.filter((field) => !this.#dropped.get(kind)?.includes(field));
  }

  findings(): Finding[] {
    return [...this.#tallies.values()].map(({ code, kind, origin, count, runIds, fields }) => {
      const inputs = `${counted(count, `${origin} input`)} of "${kind}"`;
      const names = [...fields].join(', ');
      const message =
        code === 'invalid-input'
          ? `${inputs} would fail this build's schema, at ${names}. Add a default, or a new version with upgradeFrom.`
          : `${inputs} would silently lose ${names}. If that is a rename, add a new version with upgradeFrom.`;
      return {
        severity: 'danger',
        code,
        subject: kind,
        message,
        count,
        sampleIds: [...runIds],
        fields: [...fields],
      };
    });
  }

  #note(topic: Pick<Tally, 'code' | 'kind' | 'origin'>, runId: string, fields: readonly string[]): void {
    if (fields.length === 0) return;
    const key = Object.values(topic).join('\n');
    const tally = this.#tallies.get(key) ?? { ...topic, count: 0, runIds: new Set(), fields: new Set() };
    this.#tallies.set(key, tally);
    tally.count++;
    if (tally.runIds.size < SAMPLES) tally.runIds.add(runId);
    for (const field of fields) if (tally.fields.size < SHOWN_FIELDS) tally.fields.add(field);
  }
}
