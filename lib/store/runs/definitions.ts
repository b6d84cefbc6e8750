import type { Definition } from '../../graph/definition.js';
import { isWorkNode, type Graph } from '../../graph/graph.js';
import type { Session } from '../connection/session.js';
import { rows } from '../rows.js';
import { sql } from '../sql.js';
import { DEFINITION_NODES, DEFINITIONS } from '../tables.js';

interface NodeNeed {
  readonly node: number;
  readonly role: 'node' | 'child' | 'compensation';
  readonly kind: string | undefined;
}

/** Stores one graph, unless it is there. Its children are the caller's to store first. */
export async function storeDefinition(session: Session, graph: Graph): Promise<void> {
  const { result } = graph.definition;
  const childOf = ({ node, role }: NodeNeed): { name: string; needsResult: boolean } | undefined => {
    const owner = graph.nodes[node]!;
    return role === 'node' && isWorkNode(owner) ? owner.child : undefined;
  };
  await session.query(sql`
    WITH stored AS (
      INSERT INTO ${DEFINITIONS} (hash, workflow, def_version, result, result_node, features, definition)
      VALUES (${graph.hash}, ${graph.name}, ${graph.defVersion}, ${result ?? null},
        ${result === undefined ? null : graph.nodes[result]!.id},
        ${graph.features}::text[], ${JSON.stringify(graph.definition)}::json)
      ON CONFLICT DO NOTHING RETURNING hash
    )
    INSERT INTO ${DEFINITION_NODES} (definition, node, node_id, type, role, kind, child_workflow, child_needs_result)
    SELECT stored.hash, node, node_id, type, role, kind, child_workflow, child_needs_result
    FROM stored, (${rows(needsOf(graph), {
      node: ['int', (need) => need.node],
      node_id: ['text', (need) => graph.nodes[need.node]!.id],
      type: ['text', (need) => graph.nodes[need.node]!.type],
      role: ['text', (need) => need.role],
      kind: ['text', (need) => need.kind],
      child_workflow: ['text', (need) => childOf(need)?.name],
      child_needs_result: ['boolean', (need) => childOf(need)?.needsResult],
    })}) v`);
}

function needsOf(graph: Graph): NodeNeed[] {
  return graph.nodes.flatMap((owner, node): NodeNeed[] => {
    if (!isWorkNode(owner)) return [{ node, role: 'node', kind: undefined }];
    const inChild = owner.child ? graph.children.get(owner.child.hash)!.kinds : [];
    return [
      { node, role: 'node', kind: owner.step?.kind },
      ...inChild.map((kind) => ({ node, role: 'child' as const, kind })),
      ...(owner.compensate ? [{ node, role: 'compensation' as const, kind: owner.compensate.kind }] : []),
    ];
  });
}

export interface StoredDefinition {
  readonly workflow: string;
  readonly features: readonly string[];
  readonly definition: Definition;
}

export async function readDefinition(session: Session, hash: string): Promise<StoredDefinition | undefined> {
  const [row] = await session.query<StoredDefinition>(
    sql`SELECT workflow, to_json(features) AS features, definition FROM ${DEFINITIONS} WHERE hash = ${hash}`,
  );
  return row;
}
