import { useEffect } from 'react';
import { go } from './route.js';

export const PAGES = [
  { path: '', title: 'Overview', key: 'o' },
  { path: 'runs', title: 'Runs', key: 'r' },
  { path: 'schedules', title: 'Schedules', key: 's' },
  { path: 'deploy', title: 'Deploy', key: 'd' },
] as const;

export const SHORTCUTS = [
  ['/', 'Search by id or key'],
  ...PAGES.map(({ title, key }) => [`g ${key}`, `Go to ${title}`]),
  ['j', 'Next run or step'],
  ['k', 'Previous run or step'],
  ['?', 'This list'],
];

function moveFocus(by: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')];
  const current = rows.findIndex((row) => row.closest('tr')?.contains(document.activeElement));
  rows[Math.max(0, current + by)]?.focus();
}

export function useShortcuts(onHelp: () => void): void {
  useEffect(() => {
    let previous = '';
    function onKey(event: KeyboardEvent): void {
      const typing = (event.target as Element).closest(
        'input:not([type=checkbox]), textarea, select, dialog',
      );
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      const page = previous === 'g' ? PAGES.find(({ key }) => key === event.key) : undefined;
      previous = event.key;
      if (page) go(page.path);
      else if (event.key === '/') document.getElementById('search')?.focus();
      else if (event.key === 'j') moveFocus(1);
      else if (event.key === 'k') moveFocus(-1);
      else if (event.key === '?') onHelp();
      else return;
      event.preventDefault();
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, [onHelp]);
}
