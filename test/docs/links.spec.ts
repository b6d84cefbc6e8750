import { existsSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import Slugger from 'github-slugger';
import { expect, it } from 'vitest';
import { root } from '../../scripts/entry-points.js';
import { pages, readPage } from './pages.js';

function anchorsOf(path: string) {
  const slugger = new Slugger();
  return readPage(path).tokens.flatMap((token) => (token.type === 'heading' ? slugger.slug(token.text) : []));
}

function resolves(from: string, href: string) {
  const [file, anchor] = href.split('#').map(decodeURIComponent);
  const target = file ? join(dirname(from), file) : from;
  return existsSync(target) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

it('resolves every relative link and anchor in the docs', () => {
  const links = pages.flatMap(({ path, tokens }) =>
    tokens
      .filter((token) => token.type === 'link' || token.type === 'image')
      .filter(({ href }) => !URL.canParse(href))
      .map(({ href }) => ({ path, href })),
  );
  const broken = links.filter(({ path, href }) => !resolves(path, href));

  expect(links).not.toEqual([]);
  expect(broken.map(({ path, href }) => `${relative(root, path)}: ${href}`)).toEqual([]);
});

it('notices a missing file and a missing anchor', () => {
  const readme = join(root, 'README.md');
  expect(resolves(readme, 'docs/no-such-page.md')).toBe(false);
  expect(resolves(readme, '#no-such-heading')).toBe(false);
});
