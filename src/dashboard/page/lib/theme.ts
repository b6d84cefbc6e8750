const KEY = 'cyclone-theme';
const system = matchMedia('(prefers-color-scheme: dark)');
const { dataset } = document.documentElement;

const systemTheme = (): string => (system.matches ? 'dark' : 'light');

export function followTheme(): void {
  const apply = (): void => void (dataset.theme = localStorage.getItem(KEY) ?? systemTheme());
  system.addEventListener('change', apply);
  apply();
}

/** Switching back to the system's theme follows the system again. */
export function toggleTheme(): void {
  dataset.theme = dataset.theme === 'dark' ? 'light' : 'dark';
  if (dataset.theme === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, dataset.theme);
}
