import type { IncomingMessage } from 'node:http';

/** What a request may do: everything, only look, or nothing. */
export type Access = boolean | 'read-only';

/** Where a value that is about to be shown comes from. */
export interface RedactContext {
  /** For `'error'`, the value is the text of one message or stack. */
  readonly field: 'input' | 'output' | 'metadata' | 'progress' | 'error';
  /** The workflow's name, or a plain job's kind. */
  readonly name: string;
  /** Set for a value that belongs to one node of a workflow. */
  readonly nodeId?: string;
}

export type Redact = (value: unknown, context: RedactContext) => unknown;

/**
 * @example
 * { authorize: (request) => request.user?.role === 'admin', redact: hideCardNumbers }
 */
export interface DashboardOptions<Request = IncomingMessage> {
  /** Asked for every request, the page and its files included. Only `true` and `'read-only'` let one in. */
  readonly authorize: (request: Request) => Access | Promise<Access>;
  /** Hides every action, and refuses every change. */
  readonly readOnly?: boolean;
  /** Gives what to show in place of a payload or an error's text. It runs on the server. */
  readonly redact?: Redact;
  /** Told of unexpected failures, whose details the page is not given. */
  readonly onError?: (error: unknown) => void;
}
