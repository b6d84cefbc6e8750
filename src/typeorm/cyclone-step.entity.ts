import { Column, ViewEntity } from 'typeorm';
import type { StoredError } from '../../lib/values/stored-error.js';
import { payloadTransformer } from './payload.transformer.js';

/**
 * A row of the view `cyclone_steps`: a live step, a finished one, or one that a run has yet to reach.
 *
 * @example
 * await dataSource.getRepository(CycloneStep).findBy({ runId: order.runId });
 */
@ViewEntity({ name: 'cyclone_steps', synchronize: false })
export class CycloneStep {
  @Column('uuid', { name: 'run_id' })
  readonly runId!: string;

  /** `null` for a plain job. */
  @Column('text', { name: 'node_id', nullable: true })
  readonly nodeId!: string | null;

  /** The index in a `forEach`. */
  @Column('integer', { nullable: true })
  readonly item!: number | null;

  @Column('text')
  readonly role!: 'node' | 'child' | 'compensation';

  /** `null` for a wait, a sleep or a child run. */
  @Column('text', { nullable: true })
  readonly kind!: string | null;

  @Column('text')
  readonly state!:
    | 'pending'
    | 'scheduled'
    | 'available'
    | 'running'
    | 'waiting'
    | 'waiting_child'
    | 'paused'
    | 'completed'
    | 'discarded'
    | 'cancelled';

  @Column('text', { nullable: true })
  readonly queue!: string | null;

  @Column('integer', { nullable: true })
  readonly priority!: number | null;

  @Column('integer')
  readonly attempt!: number;

  @Column('integer')
  readonly reclaims!: number;

  @Column('jsonb', { nullable: true, transformer: payloadTransformer })
  readonly input!: unknown;

  @Column('jsonb', { nullable: true, transformer: payloadTransformer })
  readonly output!: unknown;

  @Column('jsonb', { nullable: true })
  readonly errors!: StoredError[] | null;

  /** Why it was cancelled or skipped. */
  @Column('text', { nullable: true })
  readonly reason!: string | null;

  @Column('timestamptz', { name: 'created_at', nullable: true })
  readonly createdAt!: Date | null;

  @Column('timestamptz', { name: 'started_at', nullable: true })
  readonly startedAt!: Date | null;

  @Column('timestamptz', { name: 'finished_at', nullable: true })
  readonly finishedAt!: Date | null;
}
