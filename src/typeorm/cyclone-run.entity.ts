import { PrimaryColumn, Column, ViewEntity } from 'typeorm';
import { payloadTransformer } from './payload.transformer.js';

/**
 * A row of the view `cyclone_runs`, for reading and for joins with the app's own tables.
 * TypeORM never creates or changes the view.
 *
 * @example
 * await dataSource.getRepository(CycloneRun).findBy({ workflow: 'checkout', state: 'failed' });
 */
@ViewEntity({ name: 'cyclone_runs', synchronize: false })
export class CycloneRun {
  @PrimaryColumn('uuid')
  readonly id!: string;

  /** The workflow's name, or a plain job's kind. */
  @Column('text')
  readonly name!: string;

  /** `null` for a plain job. */
  @Column('text', { nullable: true })
  readonly workflow!: string | null;

  @Column('text')
  readonly state!: 'running' | 'paused' | 'compensating' | 'completed' | 'failed' | 'cancelled';

  @Column('text', { name: 'def_version', nullable: true })
  readonly defVersion!: string | null;

  @Column('text', { name: 'result_node', nullable: true })
  readonly resultNode!: string | null;

  @Column('uuid', { name: 'parent_run_id', nullable: true })
  readonly parentRunId!: string | null;

  @Column('text', { name: 'parent_node_id', nullable: true })
  readonly parentNodeId!: string | null;

  @Column('jsonb', { nullable: true, transformer: payloadTransformer })
  readonly input!: unknown;

  @Column('jsonb', { nullable: true, transformer: payloadTransformer })
  readonly metadata!: Record<string, unknown> | null;

  @Column('timestamptz', { name: 'created_at' })
  readonly createdAt!: Date;

  @Column('timestamptz', { name: 'paused_at', nullable: true })
  readonly pausedAt!: Date | null;

  @Column('timestamptz', { name: 'finished_at', nullable: true })
  readonly finishedAt!: Date | null;
}
