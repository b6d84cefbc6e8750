import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { marked, type MarkedToken } from 'marked';
import { root } from '../../scripts/entry-points.js';

export interface Page {
  /** Absolute. */
  path: string;
  text: string;
  /** Nested tokens too, in reading order. */
  tokens: MarkedToken[];
}

export function readPage(path: string): Page {
  const text = readFileSync(path, 'utf8');
  const tokens: MarkedToken[] = [];
  void marked.walkTokens(marked.lexer(text), (token) => void tokens.push(token as MarkedToken));
  return { path, text, tokens };
}

export const pages: Page[] = ['.', 'docs', 'sample-app'].flatMap((folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => readPage(join(root, folder, name))),
);
